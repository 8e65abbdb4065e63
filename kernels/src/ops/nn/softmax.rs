//! Softmax and its relatives. Before opset 13 they span every axis from `axis` on.

use crate::ops::math::reduce::extreme_position;
use crate::primitives::{self, Reduction};
use crate::record::prelude::*;
use crate::types::{axes_from, mark_axes};

#[kernel(domain = "ai.onnx", op = "Softmax", since = 1, types = [floats])]
fn softmax_1(cx: &mut Context, input: Tensor, #[attr(default = 1)] axis: i64) -> Result<Tensor> {
    primitives::softmax(cx, &input, &axes_from(axis, input.rank())?)
}

#[kernel(domain = "ai.onnx", since = 13, types = [floats])]
fn softmax(cx: &mut Context, input: Tensor, #[attr(default = -1)] axis: i64) -> Result<Tensor> {
    primitives::softmax(cx, &input, &mark_axes(&[axis], input.rank())?)
}

#[kernel(domain = "ai.onnx", op = "LogSoftmax", since = 1, types = [floats])]
fn log_softmax_1(
    cx: &mut Context,
    input: Tensor,
    #[attr(default = 1)] axis: i64,
) -> Result<Tensor> {
    primitives::log_softmax(cx, &input, &axes_from(axis, input.rank())?)
}

#[kernel(domain = "ai.onnx", since = 13, types = [floats])]
fn log_softmax(cx: &mut Context, input: Tensor, #[attr(default = -1)] axis: i64) -> Result<Tensor> {
    primitives::log_softmax(cx, &input, &mark_axes(&[axis], input.rank())?)
}

#[kernel(domain = "ai.onnx", op = "Hardmax", since = 1, types = [floats])]
fn hardmax_1(cx: &mut Context, input: Tensor, #[attr(default = 1)] axis: i64) -> Result<Tensor> {
    let outer = &input.shape()[..input.shape().axis(axis)?];
    let row = input.shape()[outer.len()..].iter().product();
    let rows = cx.reshape(&input, Shape::join([outer, &[row]]))?;
    let marks = hardmax(cx, rows, -1)?;
    cx.reshape(&marks, input.shape())
}

#[kernel(domain = "ai.onnx", since = 13, types = [floats])]
fn hardmax(cx: &mut Context, input: Tensor, #[attr(default = -1)] axis: i64) -> Result<Tensor> {
    let position = Expr::coordinate(input.shape(), input.shape().axis(axis)?);
    if input.shape().elements() == 0 {
        return Ok(input);
    }
    let peak = extreme_position(cx, &input, axis, Reduction::Max, false)?;
    cx.map(position.eq(peak).cast(input.dtype()))
}
