//! Operators that change or report a shape. All but a few reshapes are views.

use crate::record::Value;
use crate::record::prelude::*;
use crate::types::{PerAxis, mark_axes};

#[kernel(domain = "ai.onnx", since = 1)]
fn identity(_: &mut Context, input: Value) -> Result<Value> {
    Ok(input)
}

#[kernel(domain = "ai.onnx", since = 1)]
fn shape(
    _: &mut Context,
    data: Tensor,
    #[attr(default = 0)] start: i64,
    #[attr(default = i64::MAX)] end: i64,
) -> Result<Tensor> {
    let rank = data.rank() as i64;
    let [start, end] = [start, end].map(|at| if at < 0 { at + rank } else { at }.clamp(0, rank));
    let sizes = data.shape().get(start as usize..end as usize).unwrap_or_default();
    let sizes: PerAxis<i64> = sizes.iter().map(|&size| size as i64).collect();
    Tensor::from_slice([sizes.len()], &sizes)
}

#[kernel(domain = "ai.onnx", since = 1)]
fn size(_: &mut Context, data: Tensor) -> Result<Tensor> {
    Tensor::from_slice([], &[data.shape().elements() as i64])
}

#[kernel(domain = "ai.onnx", since = 5)]
pub(crate) fn reshape(
    cx: &mut Context,
    data: Tensor,
    shape: Host<Vec<i64>>,
    #[attr(default = false)] allowzero: bool,
) -> Result<Tensor> {
    cx.reshape(&data, reshaped_sizes(data.shape(), &shape, allowzero)?)
}

/// The shape that Reshape makes of `own`.
pub(crate) fn reshaped_sizes(own: &Shape, target: &[i64], allowzero: bool) -> Result<Shape> {
    let impossible = || error!("cannot reshape {own} to {target:?}");
    let size = |(axis, &size): (usize, &i64)| match size {
        -1 => Some(1),
        0 if !allowzero => own.get(axis).copied(),
        _ => usize::try_from(size).ok(),
    };
    let sizes: Option<Shape> = target.iter().enumerate().map(size).collect();
    let mut sizes = sizes.ok_or_else(impossible)?;
    if let Some(free) = target.iter().position(|&size| size == -1) {
        let is_only = !target[free + 1..].contains(&-1);
        let rest = own.elements().checked_div(sizes.elements()).filter(|_| is_only);
        sizes[free] = rest.ok_or_else(impossible)?;
    }
    if sizes.elements() == own.elements() { Ok(sizes) } else { Err(impossible()) }
}

#[kernel(domain = "ai.onnx", since = 1)]
fn flatten(cx: &mut Context, input: Tensor, #[attr(default = 1)] axis: i64) -> Result<Tensor> {
    let axis = if axis == input.rank() as i64 { input.rank() } else { input.shape().axis(axis)? };
    let (outer, inner) = input.shape().split_at(axis);
    cx.reshape(&input, [outer.iter().product(), inner.iter().product()])
}

#[kernel(domain = "ai.onnx", op = "Squeeze", since = 1, note = "axes are an attribute")]
fn squeeze_1(cx: &mut Context, data: Tensor, #[attr] axes: Option<&[i64]>) -> Result<Tensor> {
    squeeze(cx, data, axes.map(|axes| Host(axes.to_vec())))
}

#[kernel(domain = "ai.onnx", since = 13)]
fn squeeze(cx: &mut Context, data: Tensor, axes: Option<Host<Vec<i64>>>) -> Result<Tensor> {
    let gone = match axes.filter(|axes| !axes.is_empty()) {
        Some(axes) => mark_axes(&axes, data.rank())?,
        None => data.shape().iter().map(|&size| size == 1).collect(),
    };
    for (axis, &size) in data.shape().iter().enumerate() {
        ensure!(size == 1 || !gone[axis], "cannot squeeze axis {axis} of {}", data.shape());
    }
    cx.reshape(&data, data.shape().select((0..data.rank()).filter(|&axis| !gone[axis])))
}

#[kernel(domain = "ai.onnx", op = "Unsqueeze", since = 1, note = "axes are an attribute")]
fn unsqueeze_1(_: &mut Context, data: Tensor, #[attr] axes: &[i64]) -> Result<Tensor> {
    data.unsqueeze(axes)
}

#[kernel(domain = "ai.onnx", since = 13)]
fn unsqueeze(_: &mut Context, data: Tensor, axes: Host<Vec<i64>>) -> Result<Tensor> {
    data.unsqueeze(&axes)
}

#[kernel(domain = "ai.onnx", since = 1)]
fn transpose(_: &mut Context, data: Tensor, #[attr] perm: Option<&[i64]>) -> Result<Tensor> {
    let order: PerAxis<usize> = match perm {
        Some(perm) => perm.iter().map(|&axis| data.shape().axis(axis)).collect::<Result<_>>()?,
        None => (0..data.rank()).rev().collect(),
    };
    data.permute(&order)
}

#[kernel(domain = "ai.onnx", since = 8)]
fn expand(_: &mut Context, input: Tensor, shape: Host<Shape>) -> Result<Tensor> {
    input.broadcast_to(&input.shape().broadcast(&shape)?)
}

#[kernel(domain = "ai.onnx", since = 6)]
pub(crate) fn tile(cx: &mut Context, input: Tensor, repeats: Host<Shape>) -> Result<Tensor> {
    ensure!(repeats.rank() == input.rank(), "cannot tile {} by {}", input.shape(), *repeats);
    let pairs = || repeats.iter().zip(input.shape().iter());
    let apart: Shape = pairs().flat_map(|(&count, &size)| [count, size]).collect();
    let new_axes: PerAxis<i64> = (0..input.rank() as i64).map(|axis| 2 * axis).collect();
    let repeated = input.unsqueeze(&new_axes)?.broadcast_to(&apart)?;
    cx.reshape(&repeated, pairs().map(|(count, size)| count * size).collect::<Shape>())
}
