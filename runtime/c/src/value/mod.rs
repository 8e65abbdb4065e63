//! `OrtValue`: a tensor, a sequence, a map or an absent optional.

mod any;
pub mod containers;
mod maps;
pub mod strings;
mod tensor;
pub mod tensors;

pub use self::any::{Value, Values};
