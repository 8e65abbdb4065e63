//! What all generations of one model share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use opweave::Result;
use opweave::kernel::{ensure, error};

use crate::decoder::{Decoder, Memory};
use crate::prompt::Prompt;
use crate::sampler::Sampler;
use crate::source::Config;
use crate::text::Tokenizer;

pub struct Engine {
    pub decoder: Decoder,
    pub sampler: Sampler,
    pub config: Config,
    pub tokenizer: Option<Tokenizer>,
    pub stop_tokens: Vec<u32>,
    /// How many tokens of a prompt one run reads, over all sequences.
    pub chunk: usize,
    /// Of the last text that was generated alone.
    pub memory: Mutex<Option<Memory>>,
}

impl Engine {
    pub fn memory(&self) -> MutexGuard<'_, Option<Memory>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tokenizer(&self) -> Result<&Tokenizer> {
        self.tokenizer.as_ref().ok_or_else(|| error!(Unsupported, "{}", Tokenizer::MISSING))
    }

    pub fn encode(&self, prompt: Prompt) -> Result<Vec<u32>> {
        match prompt {
            Prompt::Tokens(tokens) => Ok(tokens),
            Prompt::Text(text) => self.tokenizer()?.encode(&text),
            #[cfg(feature = "chat")]
            Prompt::Chat(chat) => self.tokenizer()?.encode_chat(&chat),
        }
    }

    /// Fails unless the model can continue `prompt`.
    pub fn check(&self, prompt: &[u32]) -> Result<()> {
        let (length, context) = (prompt.len(), self.config.context.unwrap_or(usize::MAX));
        ensure!(length > 0, InvalidInput, "the prompt is empty");
        ensure!(
            length < context,
            InvalidInput,
            "the prompt has {length} tokens, but the model's context holds only {context}, \
             the answer included"
        );
        let vocabulary = self.decoder.interface.vocabulary.unwrap_or(i32::MAX as usize);
        let highest = prompt.iter().copied().max().unwrap_or(0);
        ensure!(
            (highest as usize) < vocabulary,
            InvalidInput,
            "the prompt has the token {highest}, but the model knows only {vocabulary} tokens"
        );
        Ok(())
    }
}
