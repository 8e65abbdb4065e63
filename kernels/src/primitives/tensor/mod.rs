//! Joining tensors, cutting them up, and reading between their elements.

mod append;
mod concat;
pub(crate) mod interpolate;
mod parts;
mod stack;

pub(crate) use self::append::{Appendix, headroom_of, may_assume};
pub(crate) use self::concat::concat;
pub(crate) use self::interpolate::{
    Interpolation, Tap, blending_type, combine, interpolate, restore,
};
pub(super) use self::parts::cut_weight;
pub(crate) use self::parts::{gather_along, gather_item};
pub(crate) use self::stack::Stack;
