//! The arithmetic mean.

use super::axes::{Reduction, reduce};
use super::integers::integer_mean;
use crate::record::prelude::*;

/// The mean over the axes that are `marked`, which keep size 1.
///
/// Narrow floats give `float32`, and integers their type of 64 bits. The mean of nothing is 0, as in
/// ONNX Runtime, on which PyTorch's EmbeddingBag counts.
pub(crate) fn mean(cx: &mut Context, x: impl Into<Expr>, marked: &[bool]) -> Result<Tensor> {
    let x = x.into();
    let sizes = x.shape().iter().zip(marked).filter(|&(_, &gone)| gone);
    let count = sizes.map(|(size, _)| size).product::<usize>().max(1);
    let mean = if x.dtype().is_integer() {
        integer_mean(cx, &x, marked, count)?
    } else {
        reduce(cx, x, marked, Reduction::Sum)?.expr() / count
    };
    cx.map(mean)
}
