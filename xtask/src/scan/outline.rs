//! Cuts code, whose comments and literals are blanked out, into items.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::regex;

/// A range of bytes in a file.
pub type Span = Range<usize>;

/// What stands in a file, or between a pair of brackets.
#[derive(Default)]
pub struct Block {
    /// Each `#![..]`.
    pub attributes: Vec<Span>,
    pub items: Vec<Outline>,
}

/// An item, or within other brackets whatever ends like one.
#[derive(Default)]
pub struct Outline {
    /// Where the item before it ends, so that its doc comments lie behind this.
    pub start: usize,
    /// Each `#[..]`.
    pub attributes: Vec<Span>,
    /// All that follows the attributes.
    pub body: Span,
    /// The inside of each outermost pair of brackets in `body`.
    pub groups: Vec<Span>,
}

impl Outline {
    /// Its name, if it declares a module or a type.
    pub fn declaration<'a>(&self, code: &'a str) -> Option<Declaration<'a>> {
        static HEAD: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^(?:pub\s*(?:\([^)]*\)\s*)?)?(mod|enum|struct|union|trait|type)\s+([^\s{(<:=;]+)",
            )
        });
        let (_, [keyword, name]) = HEAD.captures(&code[self.body.clone()])?.extract();
        Some(Declaration { keyword, name })
    }
}

/// The `enum Mode` of `pub enum Mode { .. }`.
pub struct Declaration<'a> {
    pub keyword: &'a str,
    pub name: &'a str,
}

/// The attributes and items in `span` of `code`. Brackets that do not match cause no failure.
pub fn block(code: &str, span: Span) -> Block {
    let code = &code[..span.end];
    let mut block = Block::default();
    let mut item = Outline { start: span.start, ..Outline::default() };
    let mut position = span.start;
    loop {
        position = skip_space(code, position);
        if let Some(bracket) = attribute_bracket(code, position) {
            let attribute = position..past(code, closing(code, bracket));
            position = attribute.end;
            if code[attribute.start..bracket].contains('!') {
                block.attributes.push(attribute);
                item.start = position;
            } else {
                item.attributes.push(attribute);
            }
        } else if position < code.len() || !item.attributes.is_empty() {
            item.body = position..body_end(code, position, &mut item.groups);
            position = item.body.end;
            block.items.push(item);
            item = Outline { start: position, ..Outline::default() };
        } else {
            return block;
        }
    }
}

/// An item ends with a semicolon or with braces, or else where another's attribute starts.
fn body_end(code: &str, mut position: usize, groups: &mut Vec<Span>) -> usize {
    while let Some(&byte) = code.as_bytes().get(position) {
        match byte {
            b';' => return position + 1,
            b'#' if attribute_bracket(code, position).is_some() => break,
            b'(' | b'[' | b'{' => {
                let end = closing(code, position);
                groups.push(position + 1..end);
                position = past(code, end);
                if byte == b'{' && !code[position..].trim_start().starts_with(';') {
                    break;
                }
            }
            _ => position += 1,
        }
    }
    position
}

/// The offset of the `[`, if an attribute starts at `position`.
fn attribute_bracket(code: &str, position: usize) -> Option<usize> {
    let rest = code[position..].strip_prefix('#')?.trim_start();
    let rest = rest.strip_prefix('!').unwrap_or(rest).trim_start();
    rest.starts_with('[').then(|| code.len() - rest.len())
}

/// The offset of the bracket that closes the one at `opening`, or the end of `code` if none does.
fn closing(code: &str, opening: usize) -> usize {
    let bytes = code.as_bytes();
    let (open, close) = match bytes[opening] {
        b'(' => (b'(', b')'),
        b'[' => (b'[', b']'),
        _ => (b'{', b'}'),
    };
    let mut depth = 0;
    for (offset, &byte) in bytes.iter().enumerate().skip(opening) {
        depth += i64::from(byte == open) - i64::from(byte == close);
        if depth == 0 {
            return offset;
        }
    }
    code.len()
}

fn past(code: &str, bracket: usize) -> usize {
    code.len().min(bracket + 1)
}

fn skip_space(code: &str, position: usize) -> usize {
    code.len() - code[position..].trim_start().len()
}
