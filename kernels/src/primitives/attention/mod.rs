//! Scaled dot-product attention, and the heads that it works on.

mod dot_product;
mod heads;
mod operands;
mod recurrence;
mod scoring;
mod spans;
mod split;
mod tiled;

pub(crate) use self::dot_product::{attend, weigh_values};
pub(crate) use self::heads::{Attention, Stage, extend_past, head_sizes, merge_heads, split_heads};
pub(crate) use self::operands::CodedHeads;
pub(crate) use self::recurrence::Recurrence;
pub(crate) use self::scoring::Scoring;
