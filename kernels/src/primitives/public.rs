//! The primitives that kernels outside this crate can call.

use super::{Reduction, matmul, reduce};
use crate::record::Primitives;
use crate::record::prelude::*;
use crate::types::mark_axes;

/// What [`Context::sum`], [`Context::max`] and [`Context::matmul`] do.
pub(crate) static PUBLIC: Primitives = Primitives {
    sum: |cx, expr, axes| reduce_axes(cx, expr, axes, Reduction::Sum),
    max: |cx, expr, axes| reduce_axes(cx, expr, axes, Reduction::Max),
    matmul,
};

fn reduce_axes(
    cx: &mut Context,
    expr: &Expr,
    axes: &[i64],
    reduction: Reduction,
) -> Result<Tensor> {
    expr.check()?;
    let reduced = reduce(cx, expr, &mark_axes(axes, expr.shape().rank())?, reduction)?;
    cx.map(reduced.expr().cast(expr.dtype()))
}
