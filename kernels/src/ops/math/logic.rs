//! Comparisons, and operators on truth values and on bits.

use opweave_macros::Named;

use crate::record::prelude::*;

/// Where BitShift moves bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum ShiftDirection {
    /// Towards the most significant.
    Left = 0,
    /// Towards the least significant.
    Right = 1,
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers, bool, string])]
pub(crate) fn equal(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr().observed().eq(b.expr().observed()))
}

#[kernel(domain = "ai.onnx", since = 9)]
fn r#where(cx: &mut Context, condition: Tensor, x: Tensor, y: Tensor) -> Result<Tensor> {
    cx.map(condition.expr().select(x, y))
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
pub(crate) fn less(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr().observed().lt(b.expr().observed()))
}

#[kernel(domain = "ai.onnx", since = 12, types = [numbers])]
fn less_or_equal(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr().observed().le(b.expr().observed()))
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
pub(crate) fn greater(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr().observed().gt(b.expr().observed()))
}

#[kernel(domain = "ai.onnx", since = 12, types = [numbers])]
fn greater_or_equal(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr().observed().ge(b.expr().observed()))
}

#[kernel(domain = "ai.onnx", op = "IsNaN", since = 9, types = [floats, f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz])]
fn is_nan(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().observed().is_nan())
}

#[kernel(domain = "ai.onnx", since = 10, types = [floats, f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz])]
fn is_inf(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = true)] detect_negative: bool,
    #[attr(default = true)] detect_positive: bool,
) -> Result<Tensor> {
    let x = x.expr().observed();
    cx.map((x.eq(f32::NEG_INFINITY) & detect_negative) | (x.eq(f32::INFINITY) & detect_positive))
}

#[kernel(domain = "ai.onnx", since = 1, types = [bool])]
fn not(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(!x.expr())
}

#[kernel(domain = "ai.onnx", since = 7, types = [bool])]
pub(crate) fn and(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() & b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [bool])]
pub(crate) fn or(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() | b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [bool])]
pub(crate) fn xor(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() ^ b)
}

#[kernel(domain = "ai.onnx", since = 18, types = [integers])]
fn bitwise_not(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(!x.expr())
}

#[kernel(domain = "ai.onnx", since = 18, types = [integers])]
fn bitwise_and(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() & b)
}

#[kernel(domain = "ai.onnx", since = 18, types = [integers])]
fn bitwise_or(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() | b)
}

#[kernel(domain = "ai.onnx", since = 18, types = [integers])]
fn bitwise_xor(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() ^ b)
}

#[kernel(domain = "ai.onnx", since = 11, types = [integers])]
fn bit_shift(
    cx: &mut Context,
    x: Tensor,
    y: Tensor,
    #[attr] direction: ShiftDirection,
) -> Result<Tensor> {
    cx.map(match direction {
        ShiftDirection::Left => x.expr() << y,
        ShiftDirection::Right => x.expr() >> y,
    })
}
