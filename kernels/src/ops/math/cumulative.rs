//! Running sums and products.

use crate::primitives::{Reduction, scan};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 11, types = [numbers])]
fn cum_sum(
    cx: &mut Context,
    x: Tensor,
    axis: Host<i64>,
    #[attr(default = false)] exclusive: bool,
    #[attr(default = false)] reverse: bool,
) -> Result<Tensor> {
    accumulate(cx, &x, *axis, Reduction::Sum, exclusive, reverse)
}

#[kernel(domain = "ai.onnx", since = 26, types = [numbers])]
fn cum_prod(
    cx: &mut Context,
    x: Tensor,
    axis: Host<i64>,
    #[attr(default = false)] exclusive: bool,
    #[attr(default = false)] reverse: bool,
) -> Result<Tensor> {
    accumulate(cx, &x, *axis, Reduction::Product, exclusive, reverse)
}

#[kernel(domain = "ai.onnx", since = 29, types = [floats])]
fn log_cum_sum_exp(cx: &mut Context, x: Tensor, #[attr(default = 0)] axis: i64) -> Result<Tensor> {
    let totals = scan(cx, &x, x.shape().axis(axis)?, |a, b| {
        let peak = a.max(&b);
        // Equal infinities have no difference.
        let gap = a.eq(&b).select(0, (&a - &b).abs());
        peak + (-gap).exp().ln_1p()
    })?;
    cx.map(totals.expr().cast(x.dtype()))
}

fn accumulate(
    cx: &mut Context,
    x: &Tensor,
    axis: i64,
    reduction: Reduction,
    exclusive: bool,
    reverse: bool,
) -> Result<Tensor> {
    let (axis, dtype) = (x.shape().axis(axis)?, x.dtype());
    let size = x.shape()[axis];
    let oriented = |x: &Tensor| {
        if reverse { x.stepped(axis, size.saturating_sub(1), size, -1) } else { Ok(x.clone()) }
    };
    let x = oriented(x)?;
    let mut terms = x.expr();
    if exclusive {
        let mut coordinates = Expr::coordinates(x.shape());
        coordinates[axis] = &coordinates[axis] - 1;
        let identity = Expr::literal(reduction.identity(dtype), dtype);
        terms = coordinates[axis].lt(0).select(identity, x.at(&coordinates));
    }
    let totals = scan(cx, terms, axis, |a, b| a.binary(reduction.op(), b))?;
    oriented(&cx.map(totals.expr().cast(dtype))?)
}
