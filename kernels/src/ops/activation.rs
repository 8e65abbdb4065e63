//! Activation functions.

use crate::prelude::*;

#[kernel(domain = "ai.onnx", since = 6, types = [floats, signed])]
fn relu(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().max(0))
}

#[kernel(domain = "ai.onnx", since = 6, types = [floats])]
fn sigmoid(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().sigmoid())
}

#[kernel(domain = "ai.onnx", since = 6, types = [floats])]
fn hard_sigmoid(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 0.2)] alpha: f32,
    #[attr(default = 0.5)] beta: f32,
) -> Result<Tensor> {
    cx.map((x.expr() * alpha + beta).clamp(0, 1))
}

#[kernel(domain = "ai.onnx", since = 14, types = [floats])]
fn hard_swish(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    cx.map(&x * (&x * (1.0 / 6.0) + 0.5).clamp(0, 1))
}
