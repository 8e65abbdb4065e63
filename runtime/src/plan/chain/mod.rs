//! What passes from one plan of a run to the next.
//!
//! A run that reads values back is a chain of plans. Each starts from a [`Checkpoint`], whose
//! buffers are numbered afresh, so a plan holds wherever that recurs, whatever has led to it.

mod checkpoint;
mod handover;
mod resumption;
mod values;

pub(super) use self::checkpoint::{Cursor, Place, State};
pub(crate) use self::handover::Handover;
pub(crate) use self::resumption::Resumption;
pub(super) use self::values::{can_replace, computed_bytes, has_same_data};
