//! Puts text from the source into Markdown pages.

use std::sync::LazyLock;

use pulldown_cmark::{BrokenLink, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// Plain text as one line of Markdown. Only its code spans are taken for markup.
pub fn text(raw: &str) -> String {
    let line = raw.split_whitespace().collect::<Vec<_>>().join(" ");
    let pieces: Vec<_> = line.split('`').collect();
    let escaped = pieces.iter().enumerate().map(|(index, &piece)| {
        let is_code = index % 2 == 1 && index + 1 < pieces.len();
        if is_code { piece.to_owned() } else { escape(piece) }
    });
    escaped.collect::<Vec<_>>().join("`")
}

/// A line of Markdown as a table's cell, which a `|` would end even within a code span.
pub fn cell(line: &str) -> String {
    line.replace('|', "\\|")
}

/// A page of the manual for a package's README, where links to its neighbours would lead nowhere.
pub fn without_relative_links(page: &str) -> String {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"!?\[([^\[\]]*)\]\([\w./-]+\.\w+(#[\w-]+)?\)").expect("the pattern is valid")
    });
    LINK.replace_all(page, "$1").into_owned()
}

/// The first paragraph of a doc comment, on one line. Links that only rustdoc can follow become
/// their text, and so does what looks like HTML.
pub fn summary(doc: &str) -> String {
    let resolve = |link: BrokenLink| {
        let is_index = doc[..link.span.start].ends_with(char::is_alphanumeric);
        (is_item_path(&link.reference) && !is_index).then(|| ("".into(), "".into()))
    };
    let mut line = String::new();
    let mut address = None;
    for event in Parser::new_with_broken_link_callback(doc, Options::empty(), Some(resolve)) {
        match event {
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => {
                line += &escape(&text).replace('`', "\\`").replace('\n', " ");
            }
            Event::Code(code) => line += &code_span(&code),
            Event::SoftBreak | Event::HardBreak => line.push(' '),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => line.push('*'),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => line += "**",
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.contains("://") => {
                line.push('[');
                address = Some(dest_url);
            }
            Event::End(TagEnd::Link) => line.extend(address.take().map(|to| format!("](<{to}>)"))),
            Event::End(TagEnd::Image) => {}
            Event::End(_) => break,
            _ => {}
        }
    }
    line.trim_end().to_owned()
}

/// Whether rustdoc takes `[reference]` for a link, which it does not for `[0, 1]`.
fn is_item_path(reference: &str) -> bool {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:`.+`|[A-Za-z_][\w:@<>!()]*)$").expect("the pattern is valid")
    });
    PATH.is_match(reference)
}

/// `code` between more backticks than it holds.
pub fn code_span(code: &str) -> String {
    let longest = code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{space}{code}{space}{fence}")
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (offset, letter) in text.char_indices() {
        let is_within_word = text[..offset].ends_with(char::is_alphanumeric)
            && text[offset + letter.len_utf8()..].starts_with(char::is_alphanumeric);
        match letter {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '_' if is_within_word => escaped.push('_'),
            '\\' | '*' | '_' | '~' | '[' | ']' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}
