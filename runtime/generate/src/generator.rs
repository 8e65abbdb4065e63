//! A language model that is ready to generate.

use std::fmt;
use std::sync::Arc;

use opweave::{Result, Session};

use crate::prompt::Prompt;
use crate::run::{Completion, Engine, Stream};
use crate::settings::Settings;

/// A language model that is ready to generate. Clones and threads share it.
///
/// It keeps the cache of the last text that was generated alone. Of a prompt that starts as that
/// text did, such as the next turn of a chat, only the rest is read.
#[derive(Clone)]
pub struct Generator(pub(crate) Arc<Engine>);

impl Generator {
    /// Continues a text or token ids, or answers a chat, token by token.
    pub fn stream(&self, prompt: impl Into<Prompt>, settings: &Settings) -> Result<Stream> {
        self.stream_batch([prompt], settings)
    }

    /// The same for several prompts at once, which may differ in length.
    pub fn stream_batch(
        &self,
        prompts: impl IntoIterator<Item = impl Into<Prompt>>,
        settings: &Settings,
    ) -> Result<Stream> {
        Stream::new(self.0.clone(), prompts.into_iter().map(Into::into).collect(), settings)
    }

    /// Like [`stream`](Self::stream), but gives the whole at its end.
    pub fn generate(&self, prompt: impl Into<Prompt>, settings: &Settings) -> Result<Completion> {
        Ok(self.stream(prompt, settings)?.complete()?.remove(0))
    }

    /// The tokens that the model would read for `prompt`.
    pub fn encode(&self, prompt: impl Into<Prompt>) -> Result<Vec<u32>> {
        self.0.encode(prompt.into())
    }

    /// The text of `tokens`, with the special ones spelled out.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.0.tokenizer()?.decode(tokens)
    }

    /// How many tokens a prompt and its answer may have together, if the model's files say.
    pub fn context_length(&self) -> Option<usize> {
        self.0.config.context
    }

    /// The tokens that end a text, by the model's files.
    pub fn stop_tokens(&self) -> &[u32] {
        &self.0.stop_tokens
    }

    /// The session that runs the model.
    pub fn session(&self) -> &Session {
        &self.0.decoder.session
    }

    /// Frees the cache of the last text.
    pub fn clear_cache(&self) {
        self.0.memory().take();
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator").field("session", self.session()).finish_non_exhaustive()
    }
}
