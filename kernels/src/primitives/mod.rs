//! The few tuned computations that operators are built from.

mod attention;
mod claim;
mod concat;
mod convolution;
mod gemm;
mod matmul;
mod reduce;
mod rows;
mod stack;
mod scan;
mod sort;
mod tile;
pub(crate) mod window;

pub(crate) use attention::attention;
pub(crate) use claim::{claim, positions_where};
pub(crate) use concat::concat;
pub(crate) use convolution::convolve;
pub(crate) use matmul::matmul;
pub(crate) use reduce::{Reduction, mean, reduce};
pub(crate) use rows::{log_softmax, normalize, softmax};
pub(crate) use stack::Stack;
pub(crate) use scan::{scan, scan_segments};
pub(crate) use sort::{SortOrder, argsort};
pub(crate) use window::{AutoPad, Window, WindowAttributes, pool};
