//! Blanks out comments and literals, so that a pattern can only match code.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// A whole line comment, string or character, or the start of a block comment or raw string.
static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xs-u)
          //[^\n]*
        | /\*
        | \b[bc]?r\#*"
        | "(?:[^"\\]|\\.)*"?
        | '(?:\\.[^'\n]*|[^'\\\x80-\xff]|[\x80-\xff]{2,4})'
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// `source` with spaces in place of comments and literals. Offsets and line numbers stay the same.
///
/// # Errors
///
/// The offset of a comment or string that never ends.
pub fn code_only(source: &str) -> Result<String, usize> {
    let mut code = String::with_capacity(source.len());
    while let Some(found) = NOT_CODE.find_at(source.as_bytes(), code.len()) {
        let start = found.start();
        let length = match found.as_bytes() {
            b"/*" => block_comment_length(&source.as_bytes()[start..]),
            [b'b' | b'c' | b'r', ..] => raw_string_length(&source[start..], found.len()),
            [b'"'] => None,
            [b'"', .., last] if *last != b'"' => None,
            whole => Some(whole.len()),
        };
        let hidden = &source.as_bytes()[start..start + length.ok_or(start)?];
        code.push_str(&source[code.len()..start]);
        code.extend(hidden.iter().map(|&byte| if byte == b'\n' { '\n' } else { ' ' }));
    }
    code.push_str(&source[code.len()..]);
    Ok(code)
}

/// Block comments nest, which no regular expression can follow.
fn block_comment_length(text: &[u8]) -> Option<usize> {
    let (mut depth, mut length) = (0, 0);
    loop {
        match text.get(length..length + 2)? {
            b"/*" => (depth, length) = (depth + 1, length + 2),
            b"*/" if depth == 1 => return Some(length + 2),
            b"*/" => (depth, length) = (depth - 1, length + 2),
            _ => length += 1,
        }
    }
}

fn raw_string_length(text: &str, opening: usize) -> Option<usize> {
    let closing = format!("\"{}", "#".repeat(text[..opening].matches('#').count()));
    Some(opening + text[opening..].find(&closing)? + closing.len())
}
