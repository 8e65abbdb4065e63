//! Comparisons, and operators on truth values.

use crate::prelude::*;

#[kernel(domain = "ai.onnx", since = 7, types = [numbers, bool, string])]
fn equal(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr().eq(b))
}

#[kernel(domain = "ai.onnx", since = 9)]
fn r#where(cx: &mut Context, condition: Tensor, x: Tensor, y: Tensor) -> Result<Tensor> {
    cx.map(condition.expr().select(x, y))
}
