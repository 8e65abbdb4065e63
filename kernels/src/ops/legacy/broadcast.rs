//! Binary operators before opset 7, whose second operand may be aligned with any axis of the first.

use crate::ops::math::{arithmetic, logic};
use crate::record::prelude::*;

/// `b`, which starts at `axis` of `a`, as an operand that broadcasts by NumPy's rule.
fn aligned(a: &Tensor, b: Tensor, broadcast: bool, axis: Option<i64>) -> Result<Tensor> {
    let Some(axis) = axis.filter(|_| broadcast && b.shape().elements() != 1) else { return Ok(b) };
    let Some(behind) = (a.rank() - a.shape().axis(axis)?).checked_sub(b.rank()) else {
        bail!("{b:?} does not fit {a:?} from axis {axis} on")
    };
    b.padded_rank(0, behind).broadcast_to(a.shape())
}

#[kernel(domain = "ai.onnx", op = "Add", since = 1, types = [numbers])]
fn add_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    arithmetic::add(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Sub", since = 1, types = [numbers])]
fn sub_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    arithmetic::sub(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Mul", since = 1, types = [numbers])]
fn mul_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    arithmetic::mul(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Div", since = 1, types = [numbers])]
fn div_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    arithmetic::div(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Pow", since = 1, types = [floats])]
fn pow_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    arithmetic::pow(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "And", since = 1, types = [bool])]
fn and_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    logic::and(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Or", since = 1, types = [bool])]
fn or_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    logic::or(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Xor", since = 1, types = [bool])]
fn xor_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    logic::xor(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Equal", since = 1, types = [numbers, bool])]
fn equal_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    logic::equal(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Less", since = 1, types = [numbers])]
fn less_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    logic::less(cx, a, b)
}

#[kernel(domain = "ai.onnx", op = "Greater", since = 1, types = [numbers])]
fn greater_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = false)] broadcast: bool,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let b = aligned(&a, b, broadcast, axis)?;
    logic::greater(cx, a, b)
}
