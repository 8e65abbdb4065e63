//! Convolutions of quantized bytes.

use crate::ops::nn::conv::kernel_of;
use crate::primitives::{
    AutoPad, Codes, Quantization, Window, WindowAttributes, along_axis, integer_convolve, single,
};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 10, types = [i8, u8])]
fn conv_integer(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    x_zero_point: Option<Tensor>,
    w_zero_point: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode: false };
    let window = Window::new(x.shape(), kernel_of(&x, &w, kernel_shape)?, attributes)?;
    let x = Codes::new(x, x_zero_point, 0)?;
    let w = Codes::new(w, w_zero_point, window.rank() + 1)?;
    integer_convolve(cx, &x, &w, &window, group)
}

#[kernel(domain = "ai.onnx", since = 10, types = [i8, u8])]
fn q_linear_conv(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    b: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
    #[attr] kernel_shape: Option<&[i64]>,
) -> Result<Tensor> {
    let (x_zero, w_zero) = (Some(x_zero_point), Some(w_zero_point));
    let product = conv_integer(
        cx,
        x,
        w,
        x_zero,
        w_zero,
        auto_pad,
        dilations,
        group,
        kernel_shape,
        pads,
        strides,
    )?;
    let per_filter = |parameter: &Tensor| {
        along_axis(parameter, product.rank() - 2)?.broadcast_to(product.shape()).map(Expr::from)
    };
    let mut sums = product.expr();
    if let Some(b) = b {
        sums = sums + per_filter(&b)?;
    }
    let scale = single(&x_scale)?.expr().widened() * per_filter(&w_scale)?.widened();
    let output = Quantization::per_tensor(&y_scale, Some(&y_zero_point))?;
    cx.map(output.requantize(sums, scale, y_zero_point.dtype()))
}

#[kernel(domain = "com.microsoft", op = "QLinearConv", since = 1, types = [i8, u8])]
fn microsoft_q_linear_conv(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    b: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] channels_last: bool,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
    #[attr] kernel_shape: Option<&[i64]>,
) -> Result<Tensor> {
    with_channels_first(x, channels_last, |x| {
        q_linear_conv(
            cx,
            x,
            x_scale,
            x_zero_point,
            w,
            w_scale,
            w_zero_point,
            y_scale,
            y_zero_point,
            b,
            auto_pad,
            dilations,
            group,
            pads,
            strides,
            kernel_shape,
        )
    })
}

/// Applies an operator of `[batch, channels, ...]` to `x`, whose channels may come last instead.
pub(crate) fn with_channels_first(
    x: Tensor,
    channels_last: bool,
    apply: impl FnOnce(Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    if channels_last { apply(x.move_axis(-1, 1)?)?.move_axis(1, -1) } else { apply(x) }
}
