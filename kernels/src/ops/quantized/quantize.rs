//! Conversions between real numbers and quantized codes.

use crate::ops::math::cast::{RoundMode, cast};
use crate::primitives::{Quantization, quantize_dynamically, single};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 10, types = [f16, bf16, f32, i32])]
fn quantize_linear(
    cx: &mut Context,
    x: Tensor,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
    #[attr(default = 1)] axis: i64,
    #[attr(default = 0)] block_size: usize,
    #[attr(default = 0)] output_dtype: i64,
    #[attr(default = 0)] precision: i64,
    #[attr(default = true)] saturate: bool,
) -> Result<Tensor> {
    let given = y_zero_point.as_ref().map(Tensor::dtype);
    let dtype = chosen_type(output_dtype)?.or(given).unwrap_or(DataType::Uint8);
    if let Some(given) = given {
        ensure!(given == dtype, "the zero point is {given}, but output_dtype is {dtype}");
    }
    let spread = |parameter: &Tensor| spread(parameter, x.shape(), axis, block_size);
    let scale = spread(&y_scale)?;
    let zero_point = y_zero_point.as_ref().map(spread).transpose()?;

    let is_shared = x.dtype() == scale.dtype() && x.dtype().is_float();
    let common = if is_shared { x.dtype() } else { DataType::Float32 };
    let precision = chosen_type(precision)?.unwrap_or(common);
    let rounded = |value: Expr| value.cast(precision).widened();
    let steps =
        rounded(rounded(x.expr().observed()) / rounded(scale.clone())).cast(DataType::Float32);
    if dtype.is_integer() {
        return cx.map(Quantization::new(scale, zero_point).saturate(steps, dtype));
    }
    // The zero point of a `float8` only names the type.
    let offset = zero_point.filter(|_| dtype.bits() < Some(8));
    let codes = cx.map(offset.map_or(steps.clone(), |offset| steps + offset.widened()))?;
    cast(cx, codes, dtype, saturate, RoundMode::Up)
}

#[kernel(domain = "ai.onnx", since = 10)]
fn dequantize_linear(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    #[attr(default = 1)] axis: i64,
    #[attr(default = 0)] block_size: usize,
    #[attr(default = 0)] output_dtype: i64,
) -> Result<Tensor> {
    let spread = |parameter: &Tensor| spread(parameter, x.shape(), axis, block_size);
    let zero_point = x_zero_point.as_ref().map(spread).transpose()?;
    let values = Quantization::new(spread(&x_scale)?, zero_point).dequantize(&x);
    cx.map(values.cast(chosen_type(output_dtype)?.unwrap_or(x_scale.dtype())))
}

#[kernel(domain = "com.microsoft", op = "QuantizeLinear", since = 1, types = [f16, f32])]
fn microsoft_quantize_linear(
    cx: &mut Context,
    x: Tensor,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
    #[attr(default = 1)] axis: i64,
) -> Result<Tensor> {
    quantize_linear(cx, x, y_scale, y_zero_point, axis, 0, 0, DataType::Float32 as i64, true)
}

#[kernel(domain = "com.microsoft", op = "DequantizeLinear", since = 1)]
fn microsoft_dequantize_linear(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    #[attr(default = 1)] axis: i64,
) -> Result<Tensor> {
    dequantize_linear(cx, x, x_scale, x_zero_point, axis, 0, 0)
}

#[kernel(domain = "ai.onnx", since = 11, types = [f32])]
fn dynamic_quantize_linear(cx: &mut Context, x: Tensor) -> Result<Vec<Tensor>> {
    quantize_dynamically(cx, &x).map(Vec::from)
}

/// The type that an attribute numbers, where 0 leaves the choice to the inputs.
fn chosen_type(number: i64) -> Result<Option<DataType>> {
    let dtype = (number != 0).then(|| DataType::try_from(number));
    dtype.transpose().map_err(|unknown| error!(InvalidModel, "{unknown}"))
}

/// A scale or a zero point for each element of `shape`: given once, along `axis`, or in blocks.
fn spread(parameter: &Tensor, shape: &Shape, axis: i64, block_size: usize) -> Result<Expr> {
    if parameter.shape().elements() == 1 {
        return single(parameter).map(Expr::from);
    }
    let axis = if shape.rank() == 1 { 0 } else { shape.axis(axis)? };
    if block_size == 0 {
        let fits = parameter.shape()[..] == shape[axis..=axis];
        ensure!(fits, "{parameter:?} does not fit axis {axis} of {shape}");
        return Ok(parameter.padded_rank(0, shape.rank() - 1 - axis).expr());
    }
    let fits = *parameter.shape() == shape.with(axis, shape[axis].div_ceil(block_size));
    ensure!(fits, "{parameter:?} does not fit blocks of {block_size} along axis {axis} of {shape}");
    let mut coordinates = Expr::coordinates(shape);
    coordinates[axis] = &coordinates[axis] / block_size.min(shape[axis]);
    Ok(parameter.at(&coordinates))
}
