//! Matrix products of quantized bytes.

use crate::primitives::{Codes, Quantization, along_axis, integer_matmul, quantize_dynamically};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 10, types = [i8, u8])]
fn mat_mul_integer(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    a_zero_point: Option<Tensor>,
    b_zero_point: Option<Tensor>,
) -> Result<Tensor> {
    integer_matmul(cx, &Codes::new(a, a_zero_point, 1)?, &Codes::new(b, b_zero_point, 0)?)
}

#[kernel(domain = "ai.onnx", since = 10, types = [i8, u8])]
fn q_linear_mat_mul(
    cx: &mut Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
) -> Result<Tensor> {
    let sums = mat_mul_integer(cx, a, b, Some(a_zero_point), Some(b_zero_point))?;
    let scale = product_scale(&sums, &a_scale, &b_scale)?;
    let output = Quantization::per_tensor(&y_scale, Some(&y_zero_point))?;
    cx.map(output.requantize(sums, scale, y_zero_point.dtype()))
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
pub(crate) fn mat_mul_integer_to_float(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero_point: Option<Tensor>,
    b_zero_point: Option<Tensor>,
    bias: Option<Tensor>,
) -> Result<Tensor> {
    let sums = mat_mul_integer(cx, a, b, a_zero_point, b_zero_point)?;
    let mut y = sums.expr().cast(DataType::Float32) * product_scale(&sums, &a_scale, &b_scale)?;
    if let Some(bias) = bias {
        y = y + bias.broadcast_to(sums.shape())?.expr().widened();
    }
    cx.map(y.cast(a_scale.dtype()))
}

#[kernel(domain = "com.microsoft", since = 1, types = [f32])]
fn dynamic_quantize_mat_mul(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Option<Tensor>,
    bias: Option<Tensor>,
) -> Result<Tensor> {
    let [a, a_scale, a_zero_point] = quantize_dynamically(cx, &a)?;
    mat_mul_integer_to_float(cx, a, b, a_scale, b_scale, Some(a_zero_point), b_zero_point, bias)
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_gemm(
    cx: &mut Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Option<Tensor>,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Option<Tensor>,
    c: Option<Tensor>,
    y_scale: Option<Tensor>,
    y_zero_point: Option<Tensor>,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(name = "transA", default = false)] transpose_a: bool,
    #[attr(name = "transB", default = false)] transpose_b: bool,
) -> Result<Tensor> {
    ensure!(a.rank() == 2 && b.rank() == 2, "expected two matrices, found {a:?} and {b:?}");
    let a = if transpose_a { a.move_axis(0, 1)? } else { a };
    let b = if transpose_b { b.move_axis(0, 1)? } else { b };
    let product = mat_mul_integer(cx, a, b, a_zero_point, b_zero_point)?;
    let scale = product_scale(&product, &a_scale, &b_scale)? * alpha;
    let mut sums = product.expr();
    if let Some(c) = c {
        sums = sums + c.broadcast_to(product.shape())?;
    }
    let Some(y_scale) = y_scale else { return cx.map(sums.cast(DataType::Float32) * scale) };
    let dtype = y_zero_point.as_ref().map_or(DataType::Uint8, Tensor::dtype);
    let output = Quantization::per_tensor(&y_scale, y_zero_point.as_ref())?;
    cx.map(output.requantize(sums, scale, dtype))
}

/// The scale of `sums`, from those of the rows and of the columns that made them.
fn product_scale(sums: &Tensor, a_scale: &Tensor, b_scale: &Tensor) -> Result<Expr> {
    let rows = along_axis(a_scale, 1)?.broadcast_to(sums.shape())?;
    let columns = along_axis(b_scale, 0)?.broadcast_to(sums.shape())?;
    Ok(rows.expr().widened() * columns.expr().widened())
}
