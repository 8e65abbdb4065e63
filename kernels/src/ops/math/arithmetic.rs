//! Arithmetic on broadcast operands.

use crate::host::Op;
use crate::record::prelude::*;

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
    let exponent = cx.known_scalar(&y).map(|exponent| exponent.to_f64());
    cx.map(match exponent {
        Some(2.0) => base.square(),
        Some(3.0) => base.square() * base,
        _ if dtype.is_integer() && y.dtype().is_float() => {
            let (y, whole) = (y.expr().widened(), y.expr().cast(dtype));
            let rounded = base.cast(y.dtype()).pow(&y).cast(dtype);
            whole.cast(y.dtype()).eq(y).select(base.pow(whole), rounded)
        }
        _ => base.widened().pow(y.expr().cast(dtype.widened())).narrowed(dtype),
    })
}

#[kernel(domain = "ai.onnx", op = "Mod", since = 10, types = [numbers])]
fn modulo(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] fmod: bool,
) -> Result<Tensor> {
    let (rest, b) = (a.expr() % &b, b.expr());
    if fmod {
        return cx.map(rest);
    }
    let floored = (rest.lt(0) ^ b.lt(0)).select(&rest + &b, &rest);
    let zero = b.lt(0).select(Expr::literal(-0.0, b.dtype()), 0);
    cx.map(rest.eq(0).select(zero, floored))
}

#[kernel(domain = "ai.onnx", since = 6, types = [numbers])]
fn sum(cx: &mut Context, inputs: &[Tensor]) -> Result<Tensor> {
    let joined = fold(cx, inputs, Op::Add)?;
    cx.map(joined.narrowed(inputs[0].dtype()))
}

#[kernel(domain = "ai.onnx", since = 6, types = [numbers])]
fn min(cx: &mut Context, inputs: &[Tensor]) -> Result<Tensor> {
    let joined = fold(cx, inputs, Op::Min)?;
    cx.map(joined.narrowed(inputs[0].dtype()))
}

#[kernel(domain = "ai.onnx", since = 6, types = [numbers])]
fn max(cx: &mut Context, inputs: &[Tensor]) -> Result<Tensor> {
    let joined = fold(cx, inputs, Op::Max)?;
    cx.map(joined.narrowed(inputs[0].dtype()))
}

#[kernel(domain = "ai.onnx", since = 6, types = [floats])]
fn mean(cx: &mut Context, inputs: &[Tensor]) -> Result<Tensor> {
    let sum = fold(cx, inputs, Op::Add)?;
    cx.map((sum / inputs.len()).narrowed(inputs[0].dtype()))
}

/// Joins one or more tensors, narrow floats in `float32`.
///
/// Each step is a map of its own, and fusion merges as many as a shader can bind.
fn fold(cx: &mut Context, inputs: &[Tensor], op: Op) -> Result<Expr> {
    let Some((first, rest)) = inputs.split_first() else { bail!("there is no input") };
    rest.iter().try_fold(first.expr().widened(), |joined, x| {
        ensure!(x.dtype() == first.dtype(), "the inputs {first:?} and {x:?} have different types");
        Ok(cx.map(joined.binary(op, x.expr().widened()))?.expr())
    })
}
