//! Regular expressions, which ONNX gives in the syntax of RE2.
//!
//! The `regex` crates read much of that syntax otherwise: their `\w` is not ASCII, `[a&&b]` is an
//! intersection and `\<` a boundary. So a pattern is first respelled in a form that has one meaning.

use regex_automata::MatchKind;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Compiler, Config};
use regex_syntax::ParserBuilder;
use regex_syntax::ast::ClassAsciiKind;
use regex_syntax::hir::{Hir, Look};

use crate::record::prelude::*;

/// The most bytes of a compiled pattern.
const MAX_SIZE: usize = 16 << 20;

#[kernel(
    domain = "ai.onnx",
    since = 20,
    types = [string],
    note = "on the host; no Unicode classes in a browser"
)]
fn regex_full_match(cx: &mut Context, x: Tensor, #[attr] pattern: &str) -> Result<Tensor> {
    let matcher = matcher(pattern, true, MatchKind::LeftmostFirst)?;
    let (texts, mut cache) = (cx.dense_data(&x)?, matcher.create_cache());
    let matches = texts.strings().iter().map(|text| matcher.is_match(&mut cache, text.as_str()));
    cx.host_tensor(x.shape(), DataType::Bool, matches)
}

/// What finds `pattern` in a text, or if `is_whole` matches all of a text against it.
pub(super) fn matcher(pattern: &str, is_whole: bool, kind: MatchKind) -> Result<PikeVM> {
    compile(pattern, is_whole, kind)
        .map_err(|cause| error!(InvalidModel, "the pattern {pattern:?}: {cause}"))
}

fn compile(pattern: &str, is_whole: bool, kind: MatchKind) -> Result<PikeVM, String> {
    let respelled = Reader { rest: pattern }.pattern()?;
    // Without UTF-8, since `\C` is any byte. The parser's own message would quote the new spelling.
    let parsed = ParserBuilder::new().utf8(false).build().parse(&respelled);
    let mut parsed = parsed.map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        error => error.to_string(),
    })?;
    if is_whole {
        parsed = Hir::concat(vec![Hir::look(Look::Start), parsed, Hir::look(Look::End)]);
    }
    let config = Config::new().utf8(false).nfa_size_limit(Some(MAX_SIZE));
    let automaton = Compiler::new().configure(config).build_from_hir(&parsed);
    let automaton = automaton.map_err(|error| error.to_string())?;
    let matcher =
        PikeVM::builder().configure(PikeVM::config().match_kind(kind)).build_from_nfa(automaton);
    matcher.map_err(|error| error.to_string())
}

/// Takes the parts of a pattern off its front, and gives each in the syntax of `regex_syntax`.
struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn pattern(mut self) -> Result<String, String> {
        let (mut respelled, mut follows_repetition) = (String::new(), false);
        while !self.rest.is_empty() {
            let repetition = self.repetition();
            if repetition.is_some() && follows_repetition {
                return Err("a repetition is repeated".into());
            }
            follows_repetition = repetition.is_some();
            match repetition {
                Some(repetition) => respelled += repetition,
                None => respelled += &self.item()?,
            }
        }
        Ok(respelled)
    }

    /// `*`, `+`, `?` or counts in braces, and the `?` that makes it lazy. Other braces are text.
    fn repetition(&mut self) -> Option<&'a str> {
        let start = self.rest;
        if !["*", "+", "?"].iter().any(|sign| self.skip(sign)) {
            let mut ahead = Self { rest: start.strip_prefix('{')? };
            let counts = ahead.take_while(|c| c.is_ascii_digit() || c == ',');
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let is_count = |text: &str| text.parse::<u32>().is_ok_and(|n| n.to_string() == text);
            if !(is_count(least) && (most.is_empty() || is_count(most)) && ahead.skip("}")) {
                return None;
            }
            *self = ahead;
        }
        self.skip("?");
        Some(&start[..start.len() - self.rest.len()])
    }

    fn item(&mut self) -> Result<String, String> {
        const ESCAPES: [(&str, &str); 5] = [
            (r"\A", r"\A"),
            (r"\z", r"\z"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
            (r"\C", r"(?s-u:.)"),
        ];
        if let Some(&(_, respelled)) = ESCAPES.iter().find(|(escape, _)| self.skip(escape)) {
            return Ok(respelled.into());
        }
        if self.skip(r"\Q") {
            let quoted;
            (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            return Ok(quoted.chars().map(literal).collect());
        }
        if self.skip("(?") {
            return self.group();
        }
        if self.skip("[") {
            return self.class();
        }
        if let Some(sign) = ["(", ")", "|", ".", "^", "$"].into_iter().find(|sign| self.skip(sign))
        {
            return Ok(sign.into());
        }
        self.escaped_class()?.map_or_else(|| self.character().map(literal), Ok)
    }

    /// What follows `(?`: a name, or flags.
    fn group(&mut self) -> Result<String, String> {
        if self.skip("P<") || self.skip("<") {
            let name = self.take_while(|c| c.is_alphanumeric() || c == '_');
            if !name.is_empty() && self.skip(">") {
                return Ok("(?:".into());
            }
        } else {
            let flags = self.take_while(|c| "imsU-".contains(c));
            if self.skip(":") {
                return Ok(format!("(?{flags}:"));
            }
            if self.skip(")") {
                return Ok(if flags.is_empty() { String::new() } else { format!("(?{flags})") });
            }
        }
        Err("RE2 has no look-around, and only the flags i, m, s and U".into())
    }

    /// What follows `[`.
    fn class(&mut self) -> Result<String, String> {
        let negation = if self.skip("^") { "^" } else { "" };
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            if let Some(class) = self.posix_class()? {
                members += &class;
            } else if let Some(class) = self.escaped_class()? {
                members += &class;
            } else {
                members += &literal(self.character()?);
                if !self.rest.starts_with("-]") && self.skip("-") {
                    members += &format!("-{}", literal(self.character()?));
                }
            }
        }
        Ok(format!("[{negation}{members}]"))
    }

    /// A class such as `[:alpha:]` or `[:^alpha:]`, if one is next.
    fn posix_class(&mut self) -> Result<Option<String>, String> {
        let Some(rest) = self.rest.strip_prefix("[:") else { return Ok(None) };
        let mut ahead = Self { rest };
        let name = ahead.take_while(|c| c.is_alphabetic() || c == '^');
        if !ahead.skip(":]") {
            return Ok(None);
        }
        *self = ahead;
        match ClassAsciiKind::from_name(name.strip_prefix('^').unwrap_or(name)) {
            Some(_) => Ok(Some(format!("[:{name}:]"))),
            None => Err(format!("there is no class [:{name}:]")),
        }
    }

    /// A class such as `\d` or `\p{Greek}`, if one is next.
    fn escaped_class(&mut self) -> Result<Option<String>, String> {
        let letter = self.rest.strip_prefix('\\').and_then(|rest| rest.chars().next());
        let Some(letter) = letter.filter(|&letter| "dDsSwWpP".contains(letter)) else {
            return Ok(None);
        };
        self.rest = &self.rest[2..];
        let mut is_negated = letter.is_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".into(),
            's' => r"\t\n\f\r ".into(),
            'w' => "0-9A-Za-z_".into(),
            _ => {
                let name = if self.skip("{") {
                    is_negated ^= self.skip("^");
                    self.until_brace()?.into()
                } else {
                    self.next()?.to_string()
                };
                // RE2's "other" leaves out what is unassigned.
                if name == "C" { r"\p{Cc}\p{Cf}\p{Co}".into() } else { format!(r"\p{{{name}}}") }
            }
        };
        Ok(Some(format!("[{}{members}]", if is_negated { "^" } else { "" })))
    }

    /// One character, as itself or as an escape.
    fn character(&mut self) -> Result<char, String> {
        if !self.skip(r"\") {
            return self.next();
        }
        let start = self.rest;
        let octal = start.chars().take(3).take_while(|c| c.is_digit(8)).count();
        let (digits, radix) = match self.next()? {
            'a' => return Ok('\x07'),
            'f' => return Ok('\x0c'),
            'n' => return Ok('\n'),
            'r' => return Ok('\r'),
            't' => return Ok('\t'),
            'v' => return Ok('\x0b'),
            'x' if self.skip("{") => (self.until_brace()?.into(), 16),
            'x' => (String::from_iter([self.next()?, self.next()?]), 16),
            // Any other single digit would refer to a group.
            first if first == '0' || octal > 1 => {
                self.rest = &start[octal..];
                (start[..octal].into(), 8)
            }
            sign if sign.is_ascii() && !sign.is_ascii_alphanumeric() => return Ok(sign),
            other => return Err(format!(r"RE2 has no escape \{other}")),
        };
        let code = u32::from_str_radix(&digits, radix).ok().and_then(char::from_u32);
        code.ok_or_else(|| format!("{digits:?} is the code of no character"))
    }

    fn until_brace(&mut self) -> Result<&'a str, String> {
        let inside;
        (inside, self.rest) = self.rest.split_once('}').ok_or("a brace is not closed")?;
        Ok(inside)
    }

    fn next(&mut self) -> Result<char, String> {
        let next = self.rest.chars().next().ok_or("it ends inside a class or an escape")?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !is_wanted(c)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }

    /// Takes `text` if it is next, and says whether it was.
    fn skip(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }
}

fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}
