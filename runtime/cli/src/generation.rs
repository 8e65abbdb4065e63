//! What `chat` and `generate` share.

mod answer;
mod arguments;
mod interrupt;

pub use self::answer::Answer;
pub use self::arguments::Arguments;
pub use self::interrupt::Interrupt;
