//! What holds of a value in every run that succeeds: its type, its shape, and the sizes in it.
//!
//! It all follows from constants, and from what each run's inputs are checked for: type, rank and
//! fixed sizes. The names of sizes, and what a model declares of other values, count for nothing.

mod border;
mod dtype;
mod elements;
mod known;
mod learn;
mod operators;
mod query;
mod shape;
mod size;
#[cfg(test)]
mod tests;

pub(super) use self::known::{Fact, Facts};
pub(super) use self::learn::Learner;
pub(super) use self::size::{Size, place, span};
