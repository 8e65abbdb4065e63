//! What a generation gives.

use std::time::Duration;

/// One token of a [`Stream`](crate::Stream).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub(super) sequence: usize,
    pub(super) token: u32,
    pub(super) text: String,
}

impl Piece {
    /// The position of its prompt in the batch.
    pub fn sequence(&self) -> usize {
        self.sequence
    }

    /// Its id.
    pub fn token(&self) -> u32 {
        self.token
    }

    /// The characters that it completes. There are none for a special token, for the first bytes
    /// of a character, and without a tokenizer.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// All that has been generated for one prompt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    pub(super) tokens: Vec<u32>,
    pub(super) text: String,
    pub(super) finish: Option<Finish>,
}

impl Completion {
    /// Its tokens, without the prompt and the stop token.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// The texts of its pieces.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Why it has ended, unless it goes on or was cut off.
    pub fn finish(&self) -> Option<Finish> {
        self.finish
    }
}

/// Why a text has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    /// The model has chosen this stop token.
    Stop(u32),
    /// It has as many tokens as [`Settings::max_tokens`](crate::Settings::max_tokens) allows.
    MaxTokens,
    /// The model's context is full. In a batch, the longest sequence fills it for all.
    Context,
}

impl Finish {
    /// `stop`, `max_tokens` or `context`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stop(_) => "stop",
            Self::MaxTokens => "max_tokens",
            Self::Context => "context",
        }
    }
}

/// How much a stream has done so far, over all its sequences, and how long that has taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The tokens of the prompts.
    pub prompt_tokens: usize,
    /// How many of those were in the cache already.
    pub cached_tokens: usize,
    /// Until the first new token had arrived.
    pub prompt_time: Duration,
    /// The tokens that have arrived since, with any stop tokens.
    pub later_tokens: usize,
    /// Until the last of them had.
    pub later_time: Duration,
}

impl Timing {
    /// The rate of the tokens after the first, if there are any.
    pub fn tokens_per_second(&self) -> Option<f64> {
        (self.later_tokens > 0).then(|| self.later_tokens as f64 / self.later_time.as_secs_f64())
    }
}
