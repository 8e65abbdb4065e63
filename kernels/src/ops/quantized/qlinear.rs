//! The operators that ONNX Runtime's static quantizer writes: each dequantizes its inputs, computes
//! in `float32`, and quantizes the result. The maps fuse, so no float is stored for the simple ones.

use super::integer_conv::with_channels_first;
use crate::ops::math::activation::leaky_relu;
use crate::ops::nn::pool::{kernel_sizes, max_pool};
use crate::primitives::{
    AutoPad, Quantization, Reduction, Window, WindowAttributes, concat, mean, pool, single, softmax,
};
use crate::record::prelude::*;
use crate::types::{PerAxis, axes_from, mark_axes};

pub(crate) fn dequantize(
    cx: &mut Context,
    codes: &Tensor,
    scale: &Tensor,
    zero_point: Option<Tensor>,
) -> Result<Tensor> {
    cx.map(Quantization::per_tensor(scale, zero_point.as_ref())?.dequantize(codes))
}

fn quantize(
    cx: &mut Context,
    values: impl Into<Expr>,
    scale: &Tensor,
    zero_point: Option<Tensor>,
    dtype: DataType,
) -> Result<Tensor> {
    ensure!(dtype.bits() == Some(8) && dtype.is_integer(), "cannot quantize to {dtype}");
    cx.map(Quantization::per_tensor(scale, zero_point.as_ref())?.quantize(values, dtype))
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_linear_add(
    cx: &mut Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Option<Tensor>,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Option<Tensor>,
    c_scale: Tensor,
    c_zero_point: Option<Tensor>,
) -> Result<Tensor> {
    let sum = dequantize(cx, &a, &a_scale, a_zero_point)?.expr()
        + dequantize(cx, &b, &b_scale, b_zero_point)?;
    quantize(cx, sum, &c_scale, c_zero_point, a.dtype())
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_linear_mul(
    cx: &mut Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Option<Tensor>,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Option<Tensor>,
    c_scale: Tensor,
    c_zero_point: Option<Tensor>,
) -> Result<Tensor> {
    let product = dequantize(cx, &a, &a_scale, a_zero_point)?.expr()
        * dequantize(cx, &b, &b_scale, b_zero_point)?;
    quantize(cx, product, &c_scale, c_zero_point, a.dtype())
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_linear_sigmoid(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
) -> Result<Tensor> {
    let y = dequantize(cx, &x, &x_scale, x_zero_point)?.expr().sigmoid();
    quantize(cx, y, &y_scale, y_zero_point, x.dtype())
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_linear_leaky_relu(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
    #[attr(default = 0.01)] alpha: f32,
) -> Result<Tensor> {
    let values = dequantize(cx, &x, &x_scale, x_zero_point)?;
    let y = leaky_relu(cx, values, alpha)?;
    quantize(cx, y, &y_scale, y_zero_point, x.dtype())
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_linear_softmax(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
    #[attr(default = -1)] axis: i64,
    #[attr] opset: i64,
) -> Result<Tensor> {
    let marked = if opset < 13 { axes_from(axis, x.rank()) } else { mark_axes(&[axis], x.rank()) };
    let values = dequantize(cx, &x, &x_scale, x_zero_point)?;
    let y = softmax(cx, &values, &marked?)?;
    // ONNX Runtime rounds the number of codes in 1 down: to 254 for the `float32` nearest 1/255.
    let codes = (1.0 / single(&y_scale)?.expr().cast(DataType::Float32)).floor();
    let output = Quantization::per_tensor(&y_scale, y_zero_point.as_ref())?;
    cx.map(output.saturate(y.expr() * codes, x.dtype()))
}

#[kernel(domain = "com.microsoft", since = 1, types = [bool])]
fn q_linear_where(
    cx: &mut Context,
    condition: Tensor,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    y: Tensor,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
    z_scale: Tensor,
    z_zero_point: Option<Tensor>,
) -> Result<Tensor> {
    let then = dequantize(cx, &x, &x_scale, x_zero_point)?;
    let otherwise = dequantize(cx, &y, &y_scale, y_zero_point)?;
    quantize(cx, condition.expr().select(then, otherwise), &z_scale, z_zero_point, x.dtype())
}

#[kernel(domain = "com.microsoft", since = 1)]
fn q_linear_concat(
    cx: &mut Context,
    y_scale: Tensor,
    y_zero_point: Tensor,
    inputs: &[Tensor],
    #[attr] axis: i64,
) -> Result<Tensor> {
    let (triples, []) = inputs.as_chunks() else {
        bail!("{} inputs are no triples of codes, scale and zero point", inputs.len())
    };
    let mut parts = Vec::with_capacity(triples.len());
    for [codes, scale, zero_point] in triples {
        let values = dequantize(cx, codes, scale, Some(zero_point.clone()))?;
        parts.push(quantize(cx, values, &y_scale, Some(y_zero_point.clone()), codes.dtype())?);
    }
    concat(cx, &parts, axis)
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_linear_global_average_pool(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
    #[attr(default = false)] channels_last: bool,
) -> Result<Tensor> {
    with_channels_first(x, channels_last, |x| {
        let spatial: PerAxis<bool> = (0..x.rank()).map(|axis| axis >= 2).collect();
        let values = dequantize(cx, &x, &x_scale, x_zero_point)?;
        let y = mean(cx, values, &spatial)?;
        quantize(cx, y, &y_scale, y_zero_point, x.dtype())
    })
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn q_linear_average_pool(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Option<Tensor>,
    y_scale: Tensor,
    y_zero_point: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] ceil_mode: bool,
    #[attr(default = false)] channels_last: bool,
    #[attr(default = false)] count_include_pad: bool,
    #[attr] kernel_shape: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    with_channels_first(x, channels_last, |codes| {
        let x = dequantize(cx, &codes, &x_scale, x_zero_point)?;
        let attributes = WindowAttributes { auto_pad, strides, dilations: &[], pads, ceil_mode };
        let window = Window::of_pool(x.shape(), &kernel_sizes(kernel_shape)?, attributes)?;
        let sums = pool(cx, &x, &window, Reduction::Sum)?.expr();
        // Unlike AveragePool, this also counts the places that `ceil_mode` adds past the padding.
        let y = if count_include_pad {
            sums / window.kernel.elements()
        } else {
            sums / window.tap_counts(false).max(1).cast(DataType::Float32)
        };
        quantize(cx, y, &y_scale, y_zero_point, codes.dtype())
    })
}

/// The highest code stands for the highest value, so this one needs no scale.
#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8])]
fn nhwc_max_pool(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] ceil_mode: bool,
    #[attr(default = &[])] dilations: &[i64],
    #[attr] kernel_shape: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    with_channels_first(x, true, |x| {
        Ok(max_pool(cx, x, auto_pad, ceil_mode, dilations, kernel_shape, pads, false, strides)?.0)
    })
}
