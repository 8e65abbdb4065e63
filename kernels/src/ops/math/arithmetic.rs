//! Arithmetic on broadcast operands.

use crate::host::Op;
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
pub(crate) fn add(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() + b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
pub(crate) fn sub(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() - b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
pub(crate) fn mul(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() * b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
pub(crate) fn div(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let b = divisor(cx, &b)?;
    cx.map(a.expr() / b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats, i32, i64])]
pub(crate) fn pow(cx: &mut Context, x: Tensor, y: Tensor) -> Result<Tensor> {
    let base = x.expr().broadcast(y.shape());
    let power = match (cx.known_scalar(&y).map(|y| y.to_f64()), x.dtype().is_float()) {
        (Some(2.0), _) => base.square(),
        (Some(3.0), _) => base.square() * base,
        (known, true) => float_power(&base, &y.expr().observed(), known),
        (_, false) if y.dtype().is_integer() => whole_power(&base, &y.expr()),
        (Some(known), false) if known.fract() == 0.0 && known.abs() <= f64::from(i32::MAX) => {
            base.pow(known)
        }
        (Some(0.5), false) => whole_root(&base),
        (_, false) => fractional_power(&base, &y.expr()),
    };
    cx.map(power)
}

/// A float to the power of any number, which may be `known`.
fn float_power(base: &Expr, exponent: &Expr, known: Option<f64>) -> Expr {
    let is_double = exponent.dtype() == DataType::Float64;
    let wide = if is_double { base.cast(DataType::Float64) } else { base.widened() };
    let rounded = exponent.cast(wide.dtype());
    let mut power = wide.pow(&rounded);
    let is_exact = known.is_some_and(|known| known.abs() <= f64::from(1 << f32::MANTISSA_DIGITS));
    if exponent.dtype().is_integer() && !is_exact {
        // A long odd exponent is even as a float.
        let half = rounded * 0.5;
        let lost_sign = (exponent & 1).eq(1) & half.floor().eq(&half);
        let is_negative = wide.lt(0) | (1.0 / &wide).lt(0);
        power = (lost_sign & is_negative).select(-&power, &power);
    }
    power.narrowed(base.dtype())
}

/// An integer to the power of an integer, which may be the longer of the two.
fn whole_power(base: &Expr, exponent: &Expr) -> Expr {
    let is_held = exponent.dtype() == base.dtype() || exponent.dtype().bits() < base.dtype().bits();
    let common = if is_held { base.dtype() } else { exponent.dtype().widest_integer() };
    base.cast(common).pow(exponent.cast(common)).cast(base.dtype())
}

/// The square root of an integer, rounded down. That of a negative one is 0, as NaN is when cast.
fn whole_root(base: &Expr) -> Expr {
    let high = Expr::literal(0, DataType::Uint64);
    high.binary(Op::LongRoot, base.max(0).cast(DataType::Uint64)).cast(base.dtype())
}

/// An integer to the power of any float. It takes `float64`, since `float32` has too few digits.
fn fractional_power(base: &Expr, exponent: &Expr) -> Expr {
    let (real, whole) = (exponent.cast(DataType::Float64), exponent.cast(DataType::Int64));
    let inexact = base.cast(DataType::Float64).pow(&real).cast(base.dtype());
    let is_whole = whole.cast(DataType::Float64).eq(&real) & real.lt(i64::MAX);
    is_whole.select(whole_power(base, &whole), real.eq(0.5).select(whole_root(base), inexact))
}

#[kernel(domain = "ai.onnx", op = "Mod", since = 10, types = [numbers])]
fn modulo(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] fmod: bool,
) -> Result<Tensor> {
    let b = divisor(cx, &b)?.observed();
    let rest = a.expr().observed() % &b;
    if fmod {
        return cx.map(rest);
    }
    let floored = (rest.lt(0) ^ b.lt(0)).select(&rest + &b, &rest);
    let zero = b.lt(0).select(Expr::literal(-0.0, b.dtype()), 0);
    cx.map(rest.eq(0).select(zero, floored))
}

/// The elements of `x`, among which an integer zero fails the run.
fn divisor(cx: &mut Context, x: &Tensor) -> Result<Expr> {
    /// A longer constant is cheaper to check in the shader than to search in every plan.
    const MAX_SEARCHED: usize = 1 << 12;

    if x.dtype().is_float() {
        return Ok(x.expr());
    }
    let is_safe = match cx.known_scalar(x) {
        Some(value) => value.to_bool(),
        None if x.is_known() && x.shape().elements() <= MAX_SEARCHED => {
            cx.scalars(x)?.all(|value| value.to_bool())
        }
        None => false,
    };
    let x = x.expr();
    Ok(if is_safe { x } else { x.require(!x.eq(0), "an integer is divided by zero") })
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn sum(cx: &mut Context, inputs: &[Tensor]) -> Result<Tensor> {
    let joined = fold(cx, inputs, Op::Add)?;
    cx.map(joined.narrowed(inputs[0].dtype()))
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn min(cx: &mut Context, inputs: &[Tensor]) -> Result<Tensor> {
    let joined = fold(cx, inputs, Op::Min)?;
    cx.map(joined.narrowed(inputs[0].dtype()))
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn max(cx: &mut Context, inputs: &[Tensor]) -> Result<Tensor> {
    let joined = fold(cx, inputs, Op::Max)?;
    cx.map(joined.narrowed(inputs[0].dtype()))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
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
