//! Arithmetic on broadcast operands.

use crate::prelude::*;

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
fn add(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() + b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
fn sub(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() - b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
fn mul(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() * b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
fn div(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() / b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats, i32, i64])]
fn pow(cx: &mut Context, x: Tensor, y: Tensor) -> Result<Tensor> {
    let (base, dtype) = (x.expr().broadcast(y.shape()), x.dtype());
    cx.map(match y.known_scalar().map(|exponent| exponent.to_f64()) {
        Some(2.0) => base.square(),
        Some(3.0) => base.square() * base,
        _ if dtype.is_integer() && y.dtype().is_float() => {
            base.cast(y.dtype().widened()).pow(y.expr().widened()).cast(dtype)
        }
        _ => base.widened().pow(y.expr().cast(dtype.widened())).cast(dtype),
    })
}
