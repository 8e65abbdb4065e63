//! Normalizations. Their statistics are computed in at least `float32`.

use crate::prelude::*;
use crate::primitives::{mean, normalize};
use crate::shape::{PerAxis, axes_from};

#[kernel(domain = "ai.onnx", since = 17, types = [floats])]
fn layer_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    b: Option<Tensor>,
    #[attr(default = -1)] axis: i64,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(default = DataType::Float32)] stash_type: DataType,
) -> Result<Vec<Tensor>> {
    let marked = axes_from(axis, x.rank())?;
    let normalized = normalize(cx, &x, &marked, true, epsilon)?;
    let mut outputs =
        vec![cx.map(scale_and_shift(normalized.expr(), &scale, b.as_ref()).cast(x.dtype()))?];
    if cx.output_count() > 1 {
        let (mean, variance) = moments(cx, &x, &marked)?;
        outputs.push(cx.map(mean.expr().cast(stash_type))?);
        outputs.push(cx.map((1.0 / (variance.expr() + epsilon).sqrt()).cast(stash_type))?);
    }
    Ok(outputs)
}

#[kernel(domain = "ai.onnx", op = "BatchNormalization", since = 7, types = [floats], note = "inference only")]
fn batch_normalization_7(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    b: Tensor,
    mean: Tensor,
    var: Tensor,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr] _momentum: Option<f32>,
    #[attr] _spatial: Option<bool>,
) -> Result<Vec<Tensor>> {
    batch_normalization(cx, x, scale, b, mean, var, epsilon, 0.0, false)
}

#[kernel(domain = "ai.onnx", since = 14, types = [floats])]
fn batch_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    b: Tensor,
    input_mean: Tensor,
    input_var: Tensor,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(default = 0.9)] momentum: f32,
    #[attr(default = false)] training_mode: bool,
) -> Result<Vec<Tensor>> {
    let per_channel = |p: &Tensor| p.padded_rank(0, x.rank().saturating_sub(p.rank() + 1));
    let (mean, variance) = if training_mode {
        moments(cx, &x, &(0..x.rank()).map(|axis| axis != 1).collect::<PerAxis<_>>())?
    } else {
        (per_channel(&input_mean), per_channel(&input_var))
    };
    let wide = |p: &Tensor| p.expr().cast(x.dtype().widened());
    let normalized = (wide(&x) - wide(&mean)) / (wide(&variance) + epsilon).sqrt();
    let y = scale_and_shift(normalized, &per_channel(&scale), Some(&per_channel(&b)));
    let mut outputs = vec![cx.map(y.cast(x.dtype()))?];
    if training_mode {
        for (running, current) in [(input_mean, mean), (input_var, variance)] {
            let current = cx.reshape(&current, running.shape())?;
            let blend = wide(&running) * momentum + current.expr() * (1.0 - momentum);
            outputs.push(cx.map(blend.cast(running.dtype()))?);
        }
    }
    Ok(outputs)
}

/// `x * scale + bias` in the type of `x`.
fn scale_and_shift(x: Expr, scale: &Tensor, bias: Option<&Tensor>) -> Expr {
    let scaled = &x * scale.expr().cast(x.dtype());
    bias.map_or(scaled.clone(), |bias| scaled + bias.expr().cast(x.dtype()))
}

/// The mean and the variance over the axes that are `marked`.
fn moments(cx: &mut Context, x: &Tensor, marked: &[bool]) -> Result<(Tensor, Tensor)> {
    let centre = mean(cx, x, marked)?;
    let variance = mean(cx, (x.expr().widened() - &centre).square(), marked)?;
    Ok((centre, variance))
}
