//! A model's tokenizer, with what its settings add.

use std::collections::BTreeMap;

use opweave::Result;
use opweave::kernel::error;
use serde_json::Value;

#[cfg(feature = "chat")]
use super::{chat::Chat, template::Template};
use crate::source::Files;

pub struct Tokenizer {
    pub(super) inner: tokenizers::Tokenizer,
    /// By their roles, such as `eos_token`.
    special_tokens: BTreeMap<String, String>,
    #[cfg(feature = "chat")]
    template: Option<Template>,
}

impl Tokenizer {
    pub const MISSING: &str = "the model has no tokenizer.json, so it takes only token ids";

    pub fn open(files: &Files) -> Result<Option<Self>> {
        let Some((path, text)) = files.text("tokenizer.json")? else { return Ok(None) };
        let invalid = |cause| error!(InvalidModel, "{} is no tokenizer: {cause}", path.display());
        let mut inner: tokenizers::Tokenizer = text.parse().map_err(invalid)?;
        // A file may keep the settings of the last batch that it was used for.
        inner.with_padding(None).with_truncation(None).map_err(invalid)?;

        let settings = files.json("tokenizer_config.json")?;
        let mut special_tokens = special_tokens(&files.json("special_tokens_map.json")?);
        special_tokens.extend(self::special_tokens(&settings));
        Ok(Some(Self {
            inner,
            special_tokens,
            #[cfg(feature = "chat")]
            template: Template::find(files, &settings)?,
        }))
    }

    pub fn end_token(&self) -> Option<u32> {
        self.inner.token_to_id(self.special_tokens.get("eos_token")?)
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        self.tokens(text, true)
    }

    /// The template writes the special tokens itself.
    #[cfg(feature = "chat")]
    pub fn encode_chat(&self, chat: &Chat) -> Result<Vec<u32>> {
        let template = self.template.as_ref().ok_or_else(|| {
            error!(Unsupported, "the model has no chat template, so it can only continue a text")
        })?;
        self.tokens(&template.render(chat, &self.special_tokens)?, false)
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.inner.decode(tokens, false).map_err(|cause| error!("cannot decode tokens: {cause}"))
    }

    fn tokens(&self, text: &str, adds_special: bool) -> Result<Vec<u32>> {
        match self.inner.encode_fast(text, adds_special) {
            Ok(encoding) => Ok(encoding.get_ids().to_vec()),
            Err(cause) => Err(error!(InvalidInput, "cannot encode the prompt: {cause}")),
        }
    }
}

/// Each is a string, or an object that has it as its `content`.
fn special_tokens(file: &Value) -> BTreeMap<String, String> {
    let entries = file.as_object().into_iter().flatten().filter(|it| it.0.ends_with("_token"));
    let text = |token: &Value| Some(token.get("content").unwrap_or(token).as_str()?.to_owned());
    entries.filter_map(|(role, token)| Some((role.clone(), text(token)?))).collect()
}
