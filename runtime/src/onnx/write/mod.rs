//! Writes a model back.
//!
//! The message that was read is edited, and not made anew from the graph. So names, functions,
//! subgraphs and declared types stay as they were, and the tools that take the file rely on them.

mod files;
mod shorten;
mod sizes;

pub(crate) use self::shorten::Fate;
pub(crate) use self::sizes::FreeSize;
