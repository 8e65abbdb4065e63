//! Sliding windows: convolution and pooling.

mod convolution;
mod patches;
mod transposed;
pub(crate) mod window;
mod winograd;

pub(crate) use self::convolution::convolve;
pub(crate) use self::transposed::{convolve_transposed, overlap_add};
pub(crate) use self::window::{AutoPad, Window, WindowAttributes, per_axis, pool};
