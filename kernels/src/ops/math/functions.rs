//! Functions of one number.

use std::f64::consts::{E, LN_2};

use crate::record::prelude::*;

/// From here on `x² ± 1` rounds to `x²` in any float type, and `x²` is still finite.
const HUGE: f64 = 1e9;
/// From here on `exp(x) ± exp(-x)` rounds to `exp(x)` in any float type.
const STEEP: f64 = 40.0;

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn sqrt(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().sqrt())
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn erf(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().erf())
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn tanh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().tanh())
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn abs(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().abs())
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats, signed])]
fn neg(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(-x.expr())
}

#[kernel(domain = "ai.onnx", since = 9, types = [numbers])]
fn sign(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr().observed();
    cx.map(x.lt(0).select(-1, x.gt(0).select(1, &x)))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn reciprocal(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(1.0 / x.expr())
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn floor(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().observed().floor())
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn ceil(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().observed().ceil())
}

#[kernel(domain = "ai.onnx", since = 11, types = [floats])]
fn round(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().observed().round())
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn exp(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().exp())
}

#[kernel(domain = "ai.onnx", since = 29, types = [floats])]
fn expm1(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().exp_m1())
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn log(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().ln())
}

#[kernel(domain = "ai.onnx", since = 29, types = [floats])]
fn log1p(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().ln_1p())
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats])]
fn sin(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().sin())
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats])]
fn cos(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().cos())
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats])]
fn asin(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().asin())
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats])]
fn acos(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().acos())
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats])]
fn atan(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().atan())
}

#[kernel(domain = "ai.onnx", since = 7, types = [floats])]
fn tan(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    cx.map(x.sin() / x.cos())
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn sinh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    let (moderate, steep) = ((x.exp_m1() - (-&x).exp_m1()) * 0.5, half_exp(&x.abs()));
    cx.map(x.abs().gt(STEEP).select(x.lt(0).select(-&steep, &steep), moderate))
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn cosh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    cx.map(x.abs().gt(STEEP).select(half_exp(&x.abs()), (x.exp() + (-&x).exp()) * 0.5))
}

/// `exp(x) / 2`, also where `exp(x)` overflows. Unlike `x - ln 2`, `x - 1` is exact.
fn half_exp(x: &Expr) -> Expr {
    (x - 1).exp() * (E / 2.0)
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn asinh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let (size, square) = (x.expr().abs(), x.expr().square());
    let moderate = (&size + &square / ((&square + 1).sqrt() + 1)).ln_1p();
    let magnitude = size.gt(HUGE).select(size.ln() + LN_2, moderate);
    cx.map(x.expr().lt(0).select(-&magnitude, &magnitude))
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn acosh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    let excess = &x - 1;
    let moderate = (&excess + excess.sqrt() * (&x + 1).sqrt()).ln_1p();
    cx.map(x.gt(HUGE).select(x.ln() + LN_2, moderate))
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn atanh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    cx.map((x.ln_1p() - (-&x).ln_1p()) * 0.5)
}
