//! Activation functions.

use crate::host::Scalar;
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 1, types = [floats, signed])]
fn relu(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().max(0))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn sigmoid(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().sigmoid())
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn hard_sigmoid(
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

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn leaky_relu(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 0.01)] alpha: f32,
) -> Result<Tensor> {
    let x = x.expr();
    cx.map(x.lt(0).select(&x * alpha, &x))
}

#[kernel(domain = "ai.onnx", op = "PRelu", since = 7, types = [numbers])]
pub(crate) fn prelu(cx: &mut Context, x: Tensor, slope: Tensor) -> Result<Tensor> {
    let x = x.expr();
    cx.map(x.lt(0).select(&x * slope, &x))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "before opset 10, ONNX Runtime's own")]
pub(crate) fn thresholded_relu(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 1.0)] alpha: f32,
) -> Result<Tensor> {
    let x = x.expr().observed();
    cx.map(x.gt(alpha).select(&x, 0))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn elu(cx: &mut Context, x: Tensor, #[attr(default = 1.0)] alpha: f32) -> Result<Tensor> {
    cx.map(elu_of(&x.expr(), alpha))
}

#[kernel(domain = "ai.onnx", since = 6, types = [floats])]
pub(crate) fn selu(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 1.673_263_2)] alpha: f32,
    #[attr(default = 1.050_701)] gamma: f32,
) -> Result<Tensor> {
    cx.map(elu_of(&x.expr(), alpha) * gamma)
}

#[kernel(domain = "ai.onnx", since = 12, types = [floats])]
fn celu(cx: &mut Context, x: Tensor, #[attr(default = 1.0)] alpha: f32) -> Result<Tensor> {
    let x = x.expr();
    cx.map(x.lt(0).select((&x / alpha).exp_m1() * alpha, &x))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn softplus(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(softplus_of(&x.expr()))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn softsign(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    cx.map(&x / (x.abs() + 1))
}

#[kernel(domain = "ai.onnx", since = 18, types = [floats])]
fn mish(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let x = x.expr();
    cx.map(&x * softplus_of(&x).tanh())
}

#[kernel(domain = "ai.onnx", since = 24, types = [floats])]
fn swish(cx: &mut Context, x: Tensor, #[attr(default = 1.0)] alpha: f32) -> Result<Tensor> {
    cx.map(swish_of(&x.expr(), alpha))
}

#[kernel(domain = "ai.onnx", op = "SwiGLU", since = 28, types = [floats])]
fn swiglu(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = 1.0)] alpha: f32,
) -> Result<Tensor> {
    ensure!(a.shape() == b.shape(), "the gate is {a:?}, but the value is {b:?}");
    cx.map(swish_of(&a.expr(), alpha) * b)
}

#[kernel(domain = "ai.onnx", since = 9, types = [numbers])]
fn shrink(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 0.0)] bias: f32,
    #[attr(default = 0.5)] lambd: f32,
) -> Result<Tensor> {
    if x.dtype().is_integer() {
        return cx.map(shrink_integers(&x.expr(), bias.into(), lambd.into()));
    }
    let wide = x.expr().observed().widened();
    let shrunk = wide.lt(-lambd).select(&wide + bias, wide.gt(lambd).select(&wide - bias, 0));
    cx.map(shrunk.cast(x.dtype()))
}

/// Shrink without a conversion to floats, which would lose the last digits.
fn shrink_integers(x: &Expr, bias: f64, lambd: f64) -> Expr {
    let wide = x.cast(x.dtype().widest_integer());
    let lowest = Scalar::lowest(wide.dtype()).to_f64();
    let is_below = |limit: f64| wide.lt(limit.ceil().max(lowest));
    let plus = |addend: f64| {
        let floor = &wide + addend.floor();
        if addend.fract() == 0.0 { floor } else { floor.lt(0).select(&floor + 1, &floor) }
    };
    let is_within = is_below(lambd.floor() + 1.0);
    is_below(-lambd).select(plus(bias), is_within.select(0, plus(-bias))).cast(x.dtype())
}

#[kernel(domain = "ai.onnx", op = "Clip", since = 1, types = [floats], note = "bounds are attributes")]
fn clip_1(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = f32::MIN)] min: f32,
    #[attr(default = f32::MAX)] max: f32,
) -> Result<Tensor> {
    cx.map(x.expr().clamp(min, max))
}

#[kernel(domain = "ai.onnx", since = 11, types = [numbers])]
fn clip(cx: &mut Context, x: Tensor, min: Option<Tensor>, max: Option<Tensor>) -> Result<Tensor> {
    let mut clipped = x.expr();
    if let Some(min) = min {
        clipped = clipped.max(cx.reshape(&min, [])?);
    }
    if let Some(max) = max {
        clipped = clipped.min(cx.reshape(&max, [])?);
    }
    cx.map(clipped)
}

/// `x`, or `alpha * (exp(x) - 1)` below zero.
pub(crate) fn elu_of(x: &Expr, alpha: f32) -> Expr {
    x.lt(0).select(x.exp_m1() * alpha, x)
}

/// `ln(1 + exp(x))`, which does not overflow.
pub(crate) fn softplus_of(x: &Expr) -> Expr {
    x.max(0) + (-x.abs()).exp().ln_1p()
}

/// `x * sigmoid(alpha * x)`: SiLU when `alpha` is 1.
pub(crate) fn swish_of(x: &Expr, alpha: f32) -> Expr {
    x * (x * alpha).sigmoid()
}
