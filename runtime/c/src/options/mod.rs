//! What a program sets before it makes a session, or runs one.

pub mod devices;
mod pairs;
pub mod providers;
mod run;
mod session;

pub use self::pairs::Pairs;
pub use self::run::RunOptions;
pub use self::session::SessionOptions;
