//! Operators whose attributes or inputs were others before opset 7.

use crate::ops::image::resize::resize_10;
use crate::ops::math::activation::{prelu, selu};
use crate::ops::math::cast::{RoundMode, cast};
use crate::ops::math::matmul::gemm;
use crate::ops::nn::normalization::batch_normalization;
use crate::ops::nn::pool::{global_lp_pool, lp_pool};
use crate::ops::tensor::pad::{PadMode, pad_2};
use crate::ops::tensor::random::dropout;
use crate::ops::tensor::shape::{reshape, tile};
use crate::primitives::AutoPad;
use crate::record::prelude::*;

/// Without `is_test`, a node trains if it has more than one output.
#[kernel(domain = "ai.onnx", op = "BatchNormalization", since = 1, types = [floats])]
fn batch_normalization_1(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    b: Tensor,
    mean: Tensor,
    var: Tensor,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(default = 0.9)] momentum: f32,
    #[attr] is_test: Option<bool>,
    #[attr] _spatial: Option<bool>,
) -> Result<Vec<Tensor>> {
    let trains = !is_test.unwrap_or(cx.output_count() == 1);
    batch_normalization(cx, x, scale, b, mean, var, epsilon, momentum, trains)
}

#[kernel(domain = "ai.onnx", op = "Cast", since = 1, note = "the type is a name")]
fn cast_1(cx: &mut Context, input: Tensor, #[attr] to: &str) -> Result<Tensor> {
    let dtype = match to {
        "FLOAT" => Ok(DataType::Float32),
        "DOUBLE" => Ok(DataType::Float64),
        _ => to.to_ascii_lowercase().parse().map_err(|unknown| error!(InvalidModel, "{unknown}")),
    };
    cast(cx, input, dtype?, true, RoundMode::Up)
}

#[kernel(domain = "ai.onnx", op = "Dropout", since = 1, pure = false, types = [floats], note = "drops if is_test is given as 0")]
fn dropout_1(
    cx: &mut Context,
    data: Tensor,
    #[attr(default = true)] is_test: bool,
    #[attr(default = 0.5)] ratio: f32,
) -> Result<(Tensor, Tensor)> {
    let ratio = Tensor::from_slice([], &[ratio])?;
    let (output, mask) = dropout(cx, data, Some(ratio), Some(Host(!is_test)), None)?;
    let mask = cx.map(mask.expr().cast(output.dtype()))?;
    Ok((output, mask))
}

#[kernel(domain = "ai.onnx", op = "Gemm", since = 1, types = [numbers])]
fn gemm_1(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(default = 1.0)] beta: f32,
    #[attr(name = "transA", default = false)] transpose_a: bool,
    #[attr(name = "transB", default = false)] transpose_b: bool,
    #[attr] _broadcast: Option<bool>,
) -> Result<Tensor> {
    // Models converted from Caffe2 leave it to Gemm to flatten what a pool gives.
    let mut matrix = |x: Tensor| match &x.shape()[..] {
        [rows, rest @ ..] if rest.len() > 1 => cx.reshape(&x, [*rows, rest.iter().product()]),
        _ => Ok(x.clone()),
    };
    let (a, b) = (matrix(a)?, matrix(b)?);
    gemm(cx, a, b, Some(c), alpha, beta, transpose_a, transpose_b)
}

#[kernel(domain = "ai.onnx", op = "LpPool", since = 1, types = [floats])]
fn lp_pool_1(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr] kernel_shape: &[i64],
    #[attr(default = 2.0)] p: f32,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let powers = powers(cx, &x, p)?;
    let sums = lp_pool(cx, powers, auto_pad, false, &[], kernel_shape, 1, pads, strides)?;
    cx.map(sums.expr().pow(p.recip()).cast(x.dtype()))
}

#[kernel(domain = "ai.onnx", op = "GlobalLpPool", since = 1, types = [floats])]
fn global_lp_pool_1(cx: &mut Context, x: Tensor, #[attr(default = 2.0)] p: f32) -> Result<Tensor> {
    let powers = powers(cx, &x, p)?;
    let sums = global_lp_pool(cx, powers, 1)?;
    cx.map(sums.expr().pow(p.recip()).cast(x.dtype()))
}

fn powers(cx: &mut Context, x: &Tensor, p: f32) -> Result<Tensor> {
    ensure!(p > 0.0, "p is {p}, but must be positive");
    cx.map(x.expr().widened().abs().pow(p))
}

#[kernel(domain = "ai.onnx", op = "Pad", since = 1, note = "pads are an attribute")]
fn pad_1(
    cx: &mut Context,
    data: Tensor,
    #[attr] paddings: &[i64],
    #[attr(default = PadMode::Constant)] mode: PadMode,
    #[attr(default = 0.0)] value: f32,
) -> Result<Tensor> {
    pad_2(cx, data, paddings, mode, value)
}

#[kernel(domain = "ai.onnx", op = "PRelu", since = 1, types = [numbers], note = "a vector has a slope for each channel")]
fn prelu_1(cx: &mut Context, x: Tensor, slope: Tensor) -> Result<Tensor> {
    let is_per_channel = x.shape().get(1..2) == Some(&slope.shape()[..]);
    let slope = if is_per_channel { slope.padded_rank(0, x.rank() - 2) } else { slope };
    prelu(cx, x, slope)
}

#[kernel(domain = "ai.onnx", op = "Reshape", since = 1, note = "the shape is an attribute")]
fn reshape_1(cx: &mut Context, data: Tensor, #[attr] shape: &[i64]) -> Result<Tensor> {
    reshape(cx, data, Host(shape.to_vec()), false)
}

#[kernel(domain = "ai.onnx", op = "Selu", since = 1, types = [floats])]
fn selu_1(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 1.6732)] alpha: f32,
    #[attr(default = 1.0507)] gamma: f32,
) -> Result<Tensor> {
    selu(cx, x, alpha, gamma)
}

#[kernel(domain = "ai.onnx", op = "Tile", since = 1, note = "along one axis")]
fn tile_1(cx: &mut Context, input: Tensor, tiles: Host<i64>, axis: Host<i64>) -> Result<Tensor> {
    let axis = input.shape().axis(*axis)?;
    let Ok(tiles) = usize::try_from(*tiles) else { bail!("cannot make {} tiles", *tiles) };
    let repeats = (0..input.rank()).map(|own| if own == axis { tiles } else { 1 });
    tile(cx, input, Host(repeats.collect::<Shape>().checked()?))
}

#[kernel(domain = "ai.onnx", op = "Upsample", since = 1, note = "scales are an attribute")]
fn upsample_1(
    cx: &mut Context,
    x: Tensor,
    #[attr] height_scale: f32,
    #[attr] width_scale: f32,
    #[attr(default = "nearest")] mode: &str,
) -> Result<Tensor> {
    let mode = if mode == "bilinear" { "linear" } else { mode };
    resize_10(cx, x, Host(vec![1.0, 1.0, height_scale, width_scale]), mode)
}
