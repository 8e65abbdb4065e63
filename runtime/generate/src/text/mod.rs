//! Between text and tokens.

#[cfg(feature = "chat")]
mod chat;
mod spelling;
#[cfg(feature = "chat")]
mod template;
mod tokenizer;

#[cfg(feature = "chat")]
pub use self::chat::Chat;
pub(crate) use self::spelling::Spelling;
pub(crate) use self::tokenizer::Tokenizer;
