//! Softmax and its relatives. Before opset 13 they span every axis from `axis` on.

use crate::prelude::*;
use crate::primitives;
use crate::shape::{axes_from, mark_axes};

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
