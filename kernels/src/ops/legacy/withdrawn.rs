//! Experimental operators that ONNX has withdrawn, and that ONNX Runtime still runs.

use crate::ops::math::activation::softplus_of;
use crate::ops::nn::normalization::mean_variance_normalization;
use crate::ops::tensor::slice::slice;
use crate::primitives::mean;
use crate::record::prelude::*;
use crate::types::mark_axes;

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "withdrawn from ONNX")]
fn affine(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(default = 0.0)] beta: f32,
) -> Result<Tensor> {
    cx.map(x.expr() * alpha + beta)
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "withdrawn from ONNX")]
fn scale(cx: &mut Context, input: Tensor, #[attr(default = 1.0)] scale: f32) -> Result<Tensor> {
    cx.map(input.expr() * scale)
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "withdrawn from ONNX")]
pub(crate) fn scaled_tanh(
    cx: &mut Context,
    input: Tensor,
    #[attr] alpha: f32,
    #[attr] beta: f32,
) -> Result<Tensor> {
    cx.map((input.expr() * beta).tanh() * alpha)
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "withdrawn from ONNX")]
pub(crate) fn parametric_softplus(
    cx: &mut Context,
    x: Tensor,
    #[attr] alpha: f32,
    #[attr] beta: f32,
) -> Result<Tensor> {
    cx.map(softplus_of(&(x.expr() * beta)) * alpha)
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "withdrawn from ONNX")]
fn image_scaler(
    cx: &mut Context,
    input: Tensor,
    #[attr(default = 1.0)] scale: f32,
    #[attr(default = &[])] bias: &[f32],
) -> Result<Tensor> {
    let scaled = input.expr() * scale;
    if bias.is_empty() {
        return cx.map(scaled);
    }
    let fits = input.shape().get(1) == Some(&bias.len());
    ensure!(fits, "{} biases do not fit the channels of {input:?}", bias.len());
    let bias = Tensor::from_slice([bias.len()], bias)?.padded_rank(0, input.rank() - 2);
    cx.map(scaled + bias.expr().cast(input.dtype()))
}

/// `scale` is the height and the width that are kept, whatever the right and bottom borders.
#[kernel(domain = "ai.onnx", since = 1, note = "withdrawn from ONNX")]
fn crop(
    _: &mut Context,
    input: Tensor,
    #[attr] border: &[i64],
    #[attr(default = &[])] scale: &[i64],
) -> Result<Tensor> {
    let misfit = || error!("the border {border:?} and scale {scale:?} do not fit {input:?}");
    let (&[left, top, right, bottom], 4, 0 | 2) = (border, input.rank(), scale.len()) else {
        return Err(misfit());
    };
    let count = |number: i64| usize::try_from(number).ok();
    let cut = |image: &Tensor, axis: usize, before, after| {
        let length = match scale.get(axis - 2) {
            Some(&length) => count(length)?,
            None => image.shape()[axis].checked_sub(count(before)?)?.checked_sub(count(after)?)?,
        };
        image.narrow(axis, count(before)?, length).ok()
    };
    cut(&input, 2, top, bottom).and_then(|rows| cut(&rows, 3, left, right)).ok_or_else(misfit)
}

#[kernel(domain = "ai.onnx", since = 1, note = "withdrawn from ONNX")]
fn dynamic_slice(
    cx: &mut Context,
    data: Tensor,
    starts: Host<Vec<i64>>,
    ends: Host<Vec<i64>>,
    axes: Option<Host<Vec<i64>>>,
) -> Result<Tensor> {
    slice(cx, data, starts, ends, axes, None)
}

/// As in ONNX Runtime, the statistics are those of the whole batch.
#[kernel(domain = "ai.onnx", op = "MeanVarianceNormalization", since = 1, types = [floats], note = "withdrawn from ONNX")]
fn mean_variance_normalization_1(
    cx: &mut Context,
    input: Tensor,
    #[attr(default = false)] across_channels: bool,
    #[attr(default = true)] normalize_variance: bool,
) -> Result<Tensor> {
    let axes: Vec<_> =
        (0..input.rank() as i64).filter(|&axis| across_channels || axis != 1).collect();
    if normalize_variance {
        return mean_variance_normalization(cx, input, &axes, 1e-9);
    }
    let centre = mean(cx, &input, &mark_axes(&axes, input.rank())?)?;
    cx.map((input.expr().widened() - centre).cast(input.dtype()))
}
