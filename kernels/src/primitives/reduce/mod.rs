//! Reductions, and the functions of rows that rest on them.

mod axes;
mod rows;

pub(crate) use self::axes::{Reduction, mean, reduce};
pub(crate) use self::rows::{log_softmax, normalize, softmax};
