//! ONNX Runtime's operators on images with their channels last: views around the standard kernels.
//!
//! Only the first input and the first output are transposed. Weights keep ONNX's layout.

use super::resampling::{CoordinateMode, NearestMode};
use super::resize::AspectRatioPolicy;
use super::sample::GridPadding;
use super::{resize, sample};
use crate::ops::nn::fused_activation::Activation;
use crate::ops::nn::{conv, normalization, pool};
use crate::ops::tensor::blocks::{BlockOrder, depth_to_space};
use crate::primitives::{AutoPad, Interpolation};
use crate::record::prelude::*;

fn channels_first(x: &Tensor) -> Result<Tensor> {
    x.move_axis(-1, 1)
}

fn channels_last(y: &Tensor) -> Result<Tensor> {
    y.move_axis(1, -1)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "Conv", since = 1, types = [floats])]
fn nhwc_conv(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    #[attr] activation: Option<Activation>,
    #[attr(name = "activation_params", default = &[])] parameters: &[f32],
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let x = channels_first(&x)?;
    let y = conv::conv(cx, x, w, b, auto_pad, dilations, group, kernel_shape, pads, strides)?;
    Activation::apply(cx, channels_last(&y)?, activation, parameters)
}

/// Unlike the others here, this has the channels of its weights last too.
#[kernel(domain = "com.microsoft", op = "NhwcConv", since = 1, types = [floats])]
fn microsoft_nhwc_conv(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let w = channels_first(&w)?;
    nhwc_conv(cx, x, w, b, None, &[], auto_pad, dilations, group, kernel_shape, pads, strides)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "ConvTranspose", since = 1, types = [floats])]
fn nhwc_conv_transpose(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    #[attr] activation: Option<Activation>,
    #[attr(name = "activation_params", default = &[])] parameters: &[f32],
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(name = "output_padding", default = &[])] extra: &[i64],
    #[attr(default = &[])] output_shape: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let x = channels_first(&x)?;
    let y = conv::conv_transpose(
        cx,
        x,
        w,
        b,
        auto_pad,
        dilations,
        group,
        kernel_shape,
        extra,
        output_shape,
        pads,
        strides,
    )?;
    Activation::apply(cx, channels_last(&y)?, activation, parameters)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "AveragePool", since = 7, types = [floats])]
fn nhwc_average_pool(
    cx: &mut Context,
    x: Tensor,
    #[attr] activation: Option<Activation>,
    #[attr(name = "activation_params", default = &[])] parameters: &[f32],
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] ceil_mode: bool,
    #[attr(name = "count_include_pad", default = false)] padded: bool,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(name = "kernel_shape")] kernel: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let x = channels_first(&x)?;
    let y =
        pool::average_pool(cx, x, auto_pad, ceil_mode, padded, dilations, kernel, pads, strides)?;
    Activation::apply(cx, channels_last(&y)?, activation, parameters)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "MaxPool", since = 1, types = [floats, i8, u8])]
fn nhwc_max_pool(
    cx: &mut Context,
    x: Tensor,
    #[attr] activation: Option<Activation>,
    #[attr(name = "activation_params", default = &[])] parameters: &[f32],
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] ceil_mode: bool,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(name = "kernel_shape")] kernel: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(name = "storage_order", default = false)] order: bool,
    #[attr(default = &[])] strides: &[i64],
) -> Result<(Tensor, Option<Tensor>)> {
    let x = channels_first(&x)?;
    let (y, indices) =
        pool::max_pool(cx, x, auto_pad, ceil_mode, dilations, kernel, pads, order, strides)?;
    Ok((Activation::apply(cx, channels_last(&y)?, activation, parameters)?, indices))
}

#[kernel(domain = "com.ms.internal.nhwc", op = "GlobalAveragePool", since = 1, types = [floats])]
fn nhwc_global_average_pool(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    channels_last(&pool::global_average_pool(cx, channels_first(&x)?)?)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "GlobalMaxPool", since = 1, types = [floats])]
fn nhwc_global_max_pool(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    channels_last(&pool::global_max_pool(cx, channels_first(&x)?)?)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "BatchNormalization", since = 7, types = [floats])]
fn nhwc_batch_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    b: Tensor,
    mean: Tensor,
    var: Tensor,
    #[attr] activation: Option<Activation>,
    #[attr(name = "activation_params", default = &[])] parameters: &[f32],
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(default = 0.9)] momentum: f32,
    #[attr] _spatial: Option<bool>,
    #[attr(name = "training_mode", default = false)] trains: bool,
) -> Result<Vec<Tensor>> {
    let (x, trains) = (channels_first(&x)?, trains || cx.output_count() > 1);
    let mut outputs =
        normalization::batch_normalization(cx, x, scale, b, mean, var, epsilon, momentum, trains)?;
    outputs[0] = Activation::apply(cx, channels_last(&outputs[0])?, activation, parameters)?;
    Ok(outputs)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "InstanceNormalization", since = 1, types = [floats])]
fn nhwc_instance_normalization(
    cx: &mut Context,
    input: Tensor,
    scale: Tensor,
    b: Tensor,
    #[attr] activation: Option<Activation>,
    #[attr(name = "activation_params", default = &[])] parameters: &[f32],
    #[attr(default = 1e-5)] epsilon: f32,
) -> Result<Tensor> {
    let x = channels_first(&input)?;
    let y = normalization::instance_normalization(cx, x, scale, b, epsilon)?;
    Activation::apply(cx, channels_last(&y)?, activation, parameters)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "GridSample", since = 16)]
fn nhwc_grid_sample(
    cx: &mut Context,
    x: Tensor,
    grid: Tensor,
    #[attr(default = false)] align_corners: bool,
    #[attr(default = "linear")] mode: &str,
    #[attr(default = GridPadding::Zeros)] padding_mode: GridPadding,
) -> Result<Tensor> {
    let x = channels_first(&x)?;
    channels_last(&sample::grid_sample(cx, x, grid, align_corners, mode, padding_mode)?)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "DepthToSpace", since = 1)]
fn nhwc_depth_to_space(
    cx: &mut Context,
    input: Tensor,
    #[attr] blocksize: usize,
    #[attr(default = BlockOrder::Dcr)] mode: BlockOrder,
) -> Result<Tensor> {
    channels_last(&depth_to_space(cx, channels_first(&input)?, blocksize, mode)?)
}

// Resize knows no channels: its scales and sizes come in the order of the transposed axes.

#[kernel(domain = "com.ms.internal.nhwc", op = "Resize", since = 10)]
fn nhwc_resize_10(
    cx: &mut Context,
    x: Tensor,
    scales: Host<Vec<f32>>,
    #[attr(default = "nearest")] mode: &str,
) -> Result<Tensor> {
    resize::resize_10(cx, x, scales, mode)
}

#[kernel(domain = "com.ms.internal.nhwc", op = "Resize", since = 11)]
fn nhwc_resize(
    cx: &mut Context,
    x: Tensor,
    roi: Option<Tensor>,
    scales: Option<Host<Vec<f32>>>,
    sizes: Option<Host<Shape>>,
    #[attr(default = false)] antialias: bool,
    #[attr] axes: Option<&[i64]>,
    #[attr(default = CoordinateMode::HalfPixel)] coordinate_transformation_mode: CoordinateMode,
    #[attr(default = -0.75)] cubic_coeff_a: f32,
    #[attr(default = false)] exclude_outside: bool,
    #[attr(default = 0.0)] extrapolation_value: f32,
    #[attr(default = AspectRatioPolicy::Stretch)] keep_aspect_ratio_policy: AspectRatioPolicy,
    #[attr(default = Interpolation::Nearest)] mode: Interpolation,
    #[attr(default = NearestMode::RoundPreferFloor)] nearest_mode: NearestMode,
) -> Result<Tensor> {
    resize::resize(
        cx,
        x,
        roi,
        scales,
        sizes,
        antialias,
        axes,
        coordinate_transformation_mode,
        cubic_coeff_a,
        exclude_outside,
        extrapolation_value,
        keep_aspect_ratio_policy,
        mode,
        nearest_mode,
    )
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn nhwc_fused_conv(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    z: Option<Tensor>,
    #[attr] activation: Option<Activation>,
    #[attr(name = "activation_params", default = &[])] parameters: &[f32],
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let mut y =
        nhwc_conv(cx, x, w, b, None, &[], auto_pad, dilations, group, kernel_shape, pads, strides)?;
    if let Some(z) = z {
        y = cx.map(y.expr() + z.broadcast_to(y.shape())?)?;
    }
    Activation::apply(cx, y, activation, parameters)
}
