//! Functions of one number.

use crate::prelude::*;

#[kernel(domain = "ai.onnx", since = 6, types = [floats])]
fn sqrt(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().sqrt())
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn erf(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().erf())
}

#[kernel(domain = "ai.onnx", since = 6, types = [floats])]
fn tanh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().tanh())
}
