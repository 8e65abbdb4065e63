//! One module for each command. Each builds a report that is both `Display` and `Serialize`.

pub mod bench;
pub mod chat;
pub mod check;
pub mod devices;
pub mod generate;
pub mod inspect;
pub mod run;
pub mod test;
pub mod tune;
