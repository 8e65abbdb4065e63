//! Simplifies graphs once, at load, for inputs of any shape that the model admits.
//!
//! Nodes are taken in order. Each is folded into constants, merged with an equal one, replaced by
//! what a rule makes of it, or kept. What no output depends on is dropped at the end.

mod facts;
mod fold;
mod merge;
mod pass;
mod pattern;
mod projections;
mod prune;
mod replacement;
mod rules;

pub(crate) use self::pass::optimize;
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::pass::simplify;
