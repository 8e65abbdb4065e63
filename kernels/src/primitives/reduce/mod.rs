//! Reductions, and the functions of rows that rest on them.

mod axes;
mod groups;
mod integers;
mod mean;
mod rows;

pub(crate) use self::axes::{Reduction, reduce};
pub(crate) use self::integers::{integer_l2, integer_log_sum, integer_log_sum_exp};
pub(crate) use self::mean::mean;
pub(crate) use self::rows::{log_softmax, normalize, softmax};
