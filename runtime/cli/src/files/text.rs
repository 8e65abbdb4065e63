//! From bytes to text.

use std::borrow::Cow;

use anyhow::{Result, bail};

/// UTF-8, or the UTF-16 that a byte order mark announces.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_fault = |character| character == '\0' || (is_malformed && character == '\u{fffd}');
    if let Some(position) = text.find(is_fault) {
        let line = 1 + text[..position].matches('\n').count();
        bail!("line {line} is not text in UTF-8; save the file in that encoding");
    }
    Ok(text)
}
