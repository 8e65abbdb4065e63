//! What a text starts from.

#[cfg(feature = "chat")]
use crate::text::Chat;

/// What a text starts from. Strings, token ids and chats convert into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Prompt {
    /// Token ids, which need no tokenizer.
    Tokens(Vec<u32>),
    /// A text to continue. It gets the special tokens that the tokenizer adds to any text.
    Text(String),
    /// A conversation to answer.
    #[cfg(feature = "chat")]
    Chat(Chat),
}

impl From<Vec<u32>> for Prompt {
    fn from(tokens: Vec<u32>) -> Self {
        Self::Tokens(tokens)
    }
}

impl From<&[u32]> for Prompt {
    fn from(tokens: &[u32]) -> Self {
        Self::Tokens(tokens.into())
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Prompt {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

#[cfg(feature = "chat")]
impl From<&Chat> for Prompt {
    fn from(chat: &Chat) -> Self {
        Self::Chat(chat.clone())
    }
}
