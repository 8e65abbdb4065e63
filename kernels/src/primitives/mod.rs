//! The few tuned computations that operators are built from.

mod attention;
mod claim;
mod concat;
mod convolution;
mod fourier;
mod gemm;
pub(crate) mod interpolate;
mod matmul;
mod public;
mod reduce;
mod rows;
mod scan;
mod sort;
mod stack;
mod tile;
mod transposed;
pub(crate) mod window;

pub(crate) use attention::attention;
pub(crate) use claim::{claim, positions_where};
pub(crate) use concat::concat;
pub(crate) use convolution::convolve;
pub(crate) use fourier::fourier_transform;
pub(crate) use matmul::matmul;
pub(crate) use reduce::{Reduction, mean, reduce};
pub(crate) use rows::{log_softmax, normalize, softmax};
pub(crate) use scan::{scan, scan_segments};
pub(crate) use sort::{SortOrder, argsort};
pub(crate) use stack::Stack;
pub(crate) use transposed::{convolve_transposed, overlap_add};
pub(crate) use window::{AutoPad, Window, WindowAttributes, pool};
