//! The primitives that kernels outside this crate can call.

use crate::record::{Context, Expr, Tensor};
use crate::types::{mark_axes, Result};
use super::{Reduction, matmul, reduce};

impl Context {
    /// The sums along `axes`, which stay with size 1. Negative axes count from the end.
    ///
    /// The expression is never stored. Narrow floats are added in `float32`, and rounded once.
    pub fn sum(&mut self, expr: impl Into<Expr>, axes: &[i64]) -> Result<Tensor> {
        self.reduce_axes(&expr.into(), axes, Reduction::Sum)
    }

    /// Like [`sum`](Self::sum), for the largest values. A NaN among them gives NaN.
    pub fn max(&mut self, expr: impl Into<Expr>, axes: &[i64]) -> Result<Tensor> {
        self.reduce_axes(&expr.into(), axes, Reduction::Max)
    }

    /// The matrix product, by the rules of NumPy's `matmul`.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        matmul(self, a, b)
    }

    fn reduce_axes(&mut self, expr: &Expr, axes: &[i64], reduction: Reduction) -> Result<Tensor> {
        expr.check()?;
        let reduced = reduce(self, expr, &mark_axes(axes, expr.shape().rank())?, reduction)?;
        self.map(reduced.expr().cast(expr.dtype()))
    }
}
