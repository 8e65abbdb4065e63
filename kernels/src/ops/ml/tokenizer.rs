//! Cuts texts into tokens, as scikit-learn's vectorizers ask for.

use std::ops::Range;

use regex_automata::nfa::thompson::pikevm::{Cache, PikeVM};
use regex_automata::{Anchored, Input, MatchKind};

use super::regex;
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [string], note = "on the host")]
fn tokenizer(
    cx: &mut Context,
    x: Tensor,
    #[attr] mark: bool,
    #[attr] mincharnum: usize,
    #[attr] pad_value: &str,
    #[attr(default = &[])] separators: &[String],
    #[attr] tokenexp: Option<&str>,
) -> Result<Tensor> {
    ensure!(matches!(x.rank(), 1 | 2), "expected [texts] or [rows, texts], found {x:?}");
    ensure!(mincharnum > 0, InvalidModel, "mincharnum must be positive");
    let mut rule = match (separators, tokenexp) {
        ([], None) => bail!(InvalidModel, "expected separators or tokenexp"),
        ([], Some(pattern)) => Rule::Tokens(Box::new(Pattern::new(pattern)?)),
        ([only], _) if only.is_empty() => Rule::Characters,
        _ => Rule::Separators(separators.iter().map(|it| Pattern::new(it)).collect::<Result<_>>()?),
    };
    if x.shape().elements() == 0 {
        return Tensor::empty(x.shape().with(x.rank() - 1, 0), DataType::String);
    }
    let texts = cx.dense_data(&x)?;
    let mut rows: Vec<_> = texts.strings().iter().map(|text| rule.cut(text, mincharnum)).collect();
    // As in ONNX Runtime, there are no marks if no text has a token.
    let is_marked = mark && rows.iter().any(|row| !row.is_empty());
    for row in rows.iter_mut().filter(|_| is_marked) {
        row.insert(0, "\x02");
        row.push("\x03");
    }
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let padded =
        rows.iter().flat_map(|row| (0..width).map(|at| *row.get(at).unwrap_or(&pad_value)));
    cx.host_tensor(Shape::join([x.shape(), &[width]]), DataType::String, padded)
}

enum Rule {
    Characters,
    Tokens(Box<Pattern>),
    /// Each cuts what the one before has left.
    Separators(Vec<Pattern>),
}

impl Rule {
    /// The tokens of `text` that have at least `shortest` characters.
    fn cut<'t>(&mut self, text: &'t str, shortest: usize) -> Vec<&'t str> {
        let is_long = |token: &&str| token.chars().nth(shortest - 1).is_some();
        match self {
            Self::Characters => text.split_inclusive(|_| true).filter(is_long).collect(),
            Self::Tokens(pattern) => {
                let (mut tokens, mut from) = (Vec::new(), 0);
                while let Some(found) = pattern.find(text, from) {
                    let token = text.get(found.clone()).filter(is_long);
                    from = if token.is_some() { found.end } else { after(text, found.start) };
                    tokens.extend(token);
                }
                tokens
            }
            Self::Separators(patterns) => patterns.iter_mut().fold(vec![text], |parts, pattern| {
                parts.iter().flat_map(|part| pattern.split(part)).filter(is_long).collect()
            }),
        }
    }
}

/// Finds the leftmost match, and of those the longest.
struct Pattern {
    leftmost: (PikeVM, Cache),
    longest: (PikeVM, Cache),
}

impl Pattern {
    fn new(pattern: &str) -> Result<Self> {
        let matcher = |kind| {
            let matcher = regex::matcher(pattern, false, kind)?;
            let cache = matcher.create_cache();
            Result::Ok((matcher, cache))
        };
        Ok(Self { leftmost: matcher(MatchKind::LeftmostFirst)?, longest: matcher(MatchKind::All)? })
    }

    fn find(&mut self, text: &str, from: usize) -> Option<Range<usize>> {
        let rest = |from| Input::new(text).range(from..);
        let (matcher, cache) = &mut self.leftmost;
        let start = matcher.find(cache, (from <= text.len()).then(|| rest(from))?)?.start();
        let (matcher, cache) = &mut self.longest;
        Some(matcher.find(cache, rest(start).anchored(Anchored::Yes))?.range())
    }

    fn split<'t>(&mut self, text: &'t str) -> Vec<&'t str> {
        let (mut parts, mut from) = (Vec::new(), 0);
        while let Some(found) = self.find(text, from) {
            parts.extend(text.get(from..found.start));
            from = if found.is_empty() { after(text, found.start) } else { found.end };
        }
        parts.extend(text.get(from..));
        parts
    }
}

/// The start of the character that follows the one at `place`, or a place beyond the text.
fn after(text: &str, place: usize) -> usize {
    text.ceil_char_boundary(place + 1).max(place + 1)
}
