//! One generation, from its prompts to its last token.

mod batch;
mod completion;
mod engine;
mod steps;
mod stream;

pub use self::completion::{Completion, Finish, Piece, Timing};
pub(crate) use self::engine::Engine;
pub use self::stream::Stream;
