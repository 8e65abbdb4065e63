//! Turns tokens into text as they come.

use opweave::Result;
use opweave::kernel::error;

use super::tokenizer::Tokenizer;

/// Enough of a prompt for its last character, and to tell whether a space comes next.
const LOOK_BACK: usize = 8;
/// So many tokens that complete no character never will. Each is decoded again at every step.
const MOST_PENDING: usize = 32;

/// The text of one sequence. A token's text depends on its neighbours: it may be part of a
/// character, or lose its space at the start.
pub struct Spelling {
    /// Tokens whose text has been given, and then those whose text has not.
    tokens: Vec<u32>,
    given: usize,
}

impl Spelling {
    /// For the text that continues `prompt`.
    pub fn after(prompt: &[u32]) -> Self {
        let tokens = prompt[prompt.len().saturating_sub(LOOK_BACK)..].to_vec();
        Self { given: tokens.len(), tokens }
    }

    /// The characters that `token` completes.
    pub fn step(&mut self, tokenizer: &Tokenizer, token: u32) -> Result<String> {
        let decode = |tokens| {
            tokenizer
                .inner
                .decode(tokens, true)
                .map_err(|cause| error!("cannot decode tokens: {cause}"))
        };
        self.tokens.push(token);
        let (before, after) = (decode(&self.tokens[..self.given])?, decode(&self.tokens)?);
        let is_incomplete = after == before || after.ends_with(char::REPLACEMENT_CHARACTER);
        if is_incomplete && self.tokens.len() - self.given < MOST_PENDING {
            return Ok(String::new());
        }
        // Bytes that are no character can spoil those before them, which have been given already.
        let text = match after.strip_prefix(&before) {
            Some(text) => text.to_owned(),
            None => decode(&self.tokens[self.given..])?,
        };
        self.tokens.drain(..self.given);
        self.given = self.tokens.len();
        Ok(text)
    }
}
