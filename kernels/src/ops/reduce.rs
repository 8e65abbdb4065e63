//! Reductions along axes.

use crate::prelude::*;
use crate::primitives;
use crate::shape::{PerAxis, mark_axes};

#[kernel(domain = "ai.onnx", op = "ReduceMean", since = 1, types = [numbers], note = "axes are an attribute")]
fn reduce_mean_1(
    cx: &mut Context,
    data: Tensor,
    #[attr] axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
) -> Result<Tensor> {
    reduce_mean(cx, data, axes.map(|axes| Host(axes.to_vec())), keepdims, false)
}

#[kernel(domain = "ai.onnx", since = 18, types = [numbers])]
fn reduce_mean(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let marked = reduced_axes(&data, axes, noop_with_empty_axes)?;
    let mean = primitives::mean(cx, &data, &marked)?;
    finish(cx, mean.expr().cast(data.dtype()), &marked, keepdims)
}

fn reduced_axes(data: &Tensor, axes: Option<Host<Vec<i64>>>, noop: bool) -> Result<PerAxis<bool>> {
    match axes.filter(|axes| !axes.is_empty()) {
        Some(axes) => mark_axes(&axes, data.rank()),
        None => Ok(PerAxis::from_elem(!noop, data.rank())),
    }
}

/// Computes a reduction's result, and drops the `marked` axes unless they are to be kept.
fn finish(cx: &mut Context, result: Expr, marked: &[bool], keepdims: bool) -> Result<Tensor> {
    let result = cx.map(result)?;
    let kept = result.shape().iter().zip(marked).filter(|&(_, &gone)| keepdims || !gone);
    let shape: Shape = kept.map(|(&size, _)| size).collect();
    cx.reshape(&result, shape)
}
