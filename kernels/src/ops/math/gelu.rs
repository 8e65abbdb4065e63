//! GELU, its approximations, and the operators that add a bias to it or gate with it.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use opweave_macros::Named;

use super::activation::swish_of;
use crate::record::prelude::*;

/// How GELU is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum Approximation {
    /// With the error function.
    None = 0,
    /// With the hyperbolic tangent of a cubic.
    Tanh = 1,
}

impl Approximation {
    fn gelu_of(self, x: &Expr) -> Expr {
        match self {
            Self::None => gelu_of(x),
            Self::Tanh => fast_gelu_of(x),
        }
    }
}

/// `x` times the standard normal distribution function of `x`.
pub(crate) fn gelu_of(x: &Expr) -> Expr {
    x * 0.5 * (x * -FRAC_1_SQRT_2).erfc()
}

/// GELU's tanh approximation. `(1 + tanh(u)) / 2` is `sigmoid(2u)`, which does not cancel.
pub(crate) fn fast_gelu_of(x: &Expr) -> Expr {
    const SLOPE: f64 = SQRT_2 * FRAC_2_SQRT_PI;
    x * (x * (x.square() * (0.044_715 * SLOPE) + SLOPE)).sigmoid()
}

#[kernel(domain = "ai.onnx", since = 20, types = [floats])]
fn gelu(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = Approximation::None)] approximate: Approximation,
) -> Result<Tensor> {
    cx.map(approximate.gelu_of(&x.expr()))
}

#[kernel(domain = "ai.onnx", op = "GeGLU", since = 29, types = [floats])]
fn geglu(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = Approximation::None)] approximate: Approximation,
) -> Result<Tensor> {
    ensure!(a.shape() == b.shape(), "the gate is {a:?}, but the value is {b:?}");
    cx.map(approximate.gelu_of(&a.expr()) * b)
}

#[kernel(domain = "com.microsoft", op = "Gelu", since = 1, types = [floats])]
fn microsoft_gelu(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(gelu_of(&x.expr()))
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn bias_gelu(cx: &mut Context, x: Tensor, bias: Tensor) -> Result<Tensor> {
    cx.map(gelu_of(&(x.expr() + bias)))
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
pub(crate) fn fast_gelu(cx: &mut Context, x: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    cx.map(fast_gelu_of(&bias.map_or(x.expr(), |bias| x.expr() + bias)))
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn quick_gelu(cx: &mut Context, x: Tensor, #[attr(default = 1.702)] alpha: f32) -> Result<Tensor> {
    cx.map(swish_of(&x.expr(), alpha))
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn bias_add(cx: &mut Context, x: Tensor, bias: Tensor, skip: Tensor) -> Result<Tensor> {
    cx.map(x.expr() + bias + skip)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn bias_split_gelu(cx: &mut Context, x: Tensor, bias: Tensor) -> Result<Tensor> {
    let last = x.shape().axis(-1)?;
    ensure!(x.shape()[last].is_multiple_of(2), "cannot halve the last axis of {}", x.shape());
    let (bias, half) = (bias.broadcast_to(x.shape())?, x.shape()[last] / 2);
    let part = |start| -> Result<Expr> {
        Ok(x.narrow(last, start, half)?.expr() + bias.narrow(last, start, half)?)
    };
    cx.map(part(0)? * gelu_of(&part(half)?))
}
