//! ONNX Runtime's normalizations, which add their inputs up first.

use crate::ops::nn::fused_activation::Activation;
use crate::ops::nn::normalization::{Layer, group_normalization};
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn skip_layer_normalization(
    cx: &mut Context,
    input: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Option<Tensor>,
    bias: Option<Tensor>,
    #[attr(default = 1e-12)] epsilon: f32,
) -> Result<Vec<Tensor>> {
    let sum = add_up(&input, [Some(skip), bias])?;
    normalize_sum(cx, sum, &gamma, beta, true, epsilon)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn skip_simplified_layer_normalization(
    cx: &mut Context,
    input: Tensor,
    skip: Tensor,
    gamma: Tensor,
    bias: Option<Tensor>,
    #[attr(default = 1e-12)] epsilon: f32,
) -> Result<Vec<Tensor>> {
    let sum = add_up(&input, [Some(skip), bias])?;
    normalize_sum(cx, sum, &gamma, None, false, epsilon)
}

/// `x` plus each of `terms`, in the shape of `x`. Narrow floats give `float32`.
fn add_up(x: &Tensor, terms: [Option<Tensor>; 2]) -> Result<Expr> {
    let add = |sum: Expr, term: Tensor| Ok(sum + term.broadcast_to(x.shape())?.expr().widened());
    terms.into_iter().flatten().try_fold(x.expr().widened(), add)
}

/// The normalized `sum`, its two statistics, and the sum itself.
fn normalize_sum(
    cx: &mut Context,
    sum: Expr,
    gamma: &Tensor,
    beta: Option<Tensor>,
    centred: bool,
    epsilon: f32,
) -> Result<Vec<Tensor>> {
    // A sum that is no output is never stored, so it need not be rounded.
    let sum = cx.map(if cx.output_count() > 3 { sum.cast(gamma.dtype()) } else { sum })?;
    let layer = Layer::new(sum.clone(), -1, centred, epsilon)?;
    let mut outputs = vec![layer.apply(cx, gamma, beta.as_ref())?];
    if cx.output_count() > 1 {
        outputs.extend(layer.statistics(cx, DataType::Float32)?);
        outputs.push(sum);
    }
    Ok(outputs)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn group_norm(
    cx: &mut Context,
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    #[attr(name = "activation")] silu: bool,
    #[attr(default = true)] channels_last: bool,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr] groups: usize,
) -> Result<Tensor> {
    let channel_axis = if channels_last { -1 } else { 1 };
    let x = x.move_axis(channel_axis, 1)?;
    let y = group_normalization(cx, x, gamma, beta, epsilon, groups, None)?;
    Activation::apply(cx, y, silu.then_some(Activation::Swish), &[])?.move_axis(1, channel_axis)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn skip_group_norm(
    cx: &mut Context,
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    skip: Tensor,
    bias: Option<Tensor>,
    #[attr(name = "activation")] silu: bool,
    #[attr(default = true)] channels_last: bool,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr] groups: usize,
) -> Result<(Tensor, Tensor)> {
    let channel_axis = if channels_last { -1 } else { 1 };
    let x = x.move_axis(channel_axis, 1)?;
    // The skip has a value for each element, or one for each channel of each image.
    let skip = skip.move_axis(channel_axis, 1)?;
    let skip = skip.padded_rank(0, x.rank().saturating_sub(skip.rank()));
    let bias = bias.map(|bias| bias.padded_rank(0, x.rank() - 2));
    let sum = add_up(&x, [Some(skip), bias])?;
    let sum = cx.map(sum.cast(x.dtype()))?.move_axis(1, channel_axis)?;
    Ok((group_norm(cx, sum.clone(), gamma, beta, silu, channels_last, epsilon, groups)?, sum))
}
