//! The few tuned computations that operators are built from.

mod attention;
mod concat;
mod convolution;
mod gemm;
mod matmul;
mod reduce;
mod rows;
mod stack;
mod tile;
pub(crate) mod window;

pub(crate) use attention::attention;
pub(crate) use concat::concat;
pub(crate) use convolution::convolve;
pub(crate) use matmul::matmul;
pub(crate) use reduce::{Reduction, mean, reduce};
pub(crate) use rows::{log_softmax, normalize, softmax};
pub(crate) use stack::Stack;
pub(crate) use window::{AutoPad, Window, WindowAttributes, pool};
