//! The operators that the runtime's rewrites put in place of spelled-out patterns.
//!
//! A rewrite sees no shapes, so each of these gives what its pattern gives for any operands.

use crate::ops::nn::normalization::{group_normalization, instance_normalization};
use crate::ops::tensor::select::non_zero;
use crate::ops::tensor::shape::reshaped_sizes;
use crate::primitives::{self, attention, matmul, softmax, weigh_values};
use crate::record::prelude::*;
use crate::types::{axes_from, mark_axes};

#[kernel(domain = "opweave", since = 1, types = [floats], note = "a spelled-out layer or RMS normalization")]
fn normalize(
    cx: &mut Context,
    x: Tensor,
    scale: Option<Tensor>,
    bias: Option<Tensor>,
    #[attr] axes: &[i64],
    #[attr] centred: bool,
    #[attr] epsilon: f32,
    #[attr] least_rank: usize,
) -> Result<Tensor> {
    let y = primitives::normalize(cx, &x, &mark_axes(axes, x.rank())?, centred, epsilon)?;
    let y = y.padded_rank(least_rank.saturating_sub(x.rank()), 0).expr().narrowed(x.dtype());
    let scaled = scale.into_iter().fold(y, |y, scale| y * scale);
    cx.map(bias.into_iter().fold(scaled, |y, bias| y + bias))
}

#[kernel(domain = "opweave", since = 1, types = [floats], note = "Reshape, InstanceNormalization, Reshape")]
fn regrouped_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    grouped_shape: Host<Vec<i64>>,
    restored_shape: Host<Vec<i64>>,
    #[attr] epsilon: f32,
    #[attr] grouping_allows_zero: bool,
    #[attr] restoring_allows_zero: bool,
) -> Result<Tensor> {
    let grouped = reshaped_sizes(x.shape(), &grouped_shape, grouping_allows_zero)?;
    let restored = reshaped_sizes(&grouped, &restored_shape, restoring_allows_zero)?;
    let y = match (&x.shape()[..], &grouped[..]) {
        (&[batch, channels, ..], &[same_batch, groups, ..])
            if batch == same_batch
                && x.shape().elements() > 0
                && channels.is_multiple_of(groups)
                && [&scale, &bias].iter().all(|it| it.shape()[..] == [groups]) =>
        {
            group_normalization(cx, x, scale, bias, epsilon, groups, None)?
        }
        _ => {
            let x = cx.reshape(&x, grouped)?;
            instance_normalization(cx, x, scale, bias, epsilon)?
        }
    };
    cx.reshape(&y, restored)
}

#[kernel(domain = "opweave", since = 1, types = [numbers], note = "a ReduceMean of squares")]
fn mean_square(cx: &mut Context, x: Tensor, #[attr] axes: &[i64]) -> Result<Tensor> {
    let mean = primitives::mean(cx, x.expr().square(), &mark_axes(axes, x.rank())?)?;
    cx.map(mean.expr().narrowed(x.dtype()))
}

#[kernel(domain = "opweave", since = 1, types = [floats], note = "MatMul, scale, mask, Softmax, MatMul")]
fn scaled_attention(
    cx: &mut Context,
    q: Tensor,
    transposed_k: Tensor,
    v: Tensor,
    scale: Option<Tensor>,
    mask: Option<Tensor>,
    q_factor: Option<Tensor>,
    k_factor: Option<Tensor>,
    #[attr] divides: bool,
    #[attr] axis: i64,
    #[attr] spans_later_axes: bool,
    #[attr] zeroes_nan: bool,
) -> Result<Tensor> {
    let (q, q_factor) = defer_factor(cx, q, q_factor)?;
    let (transposed_k, k_factor) = defer_factor(cx, transposed_k, k_factor)?;
    let rank = q.rank().max(transposed_k.rank());
    let factor = match &scale {
        Some(scale) => cx.known_scalar(scale).filter(|_| scale.shape().elements() == 1),
        None => Some(1.0.into()),
    };
    let is_plain = [&q, &transposed_k, &v]
        .iter()
        .all(|x| x.rank() >= 2 && x.dtype().widened() == DataType::Float32)
        && [&scale, &mask]
            .into_iter()
            .flatten()
            .all(|x| x.rank() <= rank && x.dtype().widened() == DataType::Float32)
        && (axis == -1 || axis == rank as i64 - 1);
    if let Some(factor) = factor.filter(|_| is_plain) {
        let factor = if divides { factor.to_f64().recip() } else { factor.to_f64() };
        let k = transposed_k.move_axis(-1, -2)?;
        let scale = (factor * q_factor * k_factor) as f32;
        return attention(cx, [&q, &k, &v], scale, mask.map(Expr::from), zeroes_nan);
    }

    let mut scores = matmul(cx, &q, &transposed_k)?.expr() * (q_factor * k_factor);
    if let Some(scale) = scale {
        scores = if divides { scores / scale } else { scores * scale };
    }
    let scores = cx.map(mask.map_or(scores.clone(), |mask| scores.cast(mask.dtype()) + mask))?;
    let rank = scores.rank();
    let marked = if spans_later_axes { axes_from(axis, rank) } else { mark_axes(&[axis], rank) };
    let weights = softmax(cx, &scores, &marked?)?;
    weigh_values(cx, &weights, &v, zeroes_nan)
}

/// `x` times `factor`, as a tensor and a number that it is still to be multiplied by.
fn defer_factor(cx: &mut Context, x: Tensor, factor: Option<Tensor>) -> Result<(Tensor, f64)> {
    let Some(factor) = factor else { return Ok((x, 1.0)) };
    for (tensor, scalar) in [(&x, &factor), (&factor, &x)] {
        let is_scalar = scalar.shape().elements() == 1 && scalar.rank() <= tensor.rank();
        if let Some(number) =
            cx.known_scalar(scalar).filter(|_| is_scalar && scalar.dtype() == tensor.dtype())
        {
            return Ok((tensor.clone(), number.to_f64()));
        }
    }
    Ok((cx.map(x.expr() * factor)?, 1.0))
}

#[kernel(domain = "opweave", since = 1, types = [floats], note = "the core of a spelled-out GELU")]
fn one_plus_erf(
    cx: &mut Context,
    x: Tensor,
    multipliers: &[Tensor],
    #[attr] factor: f32,
) -> Result<Tensor> {
    cx.map(multipliers.iter().fold((x.expr() * -factor).erfc(), |y, multiplier| y * multiplier))
}

/// `places` is the NonZero of `mask`.
#[kernel(domain = "opweave", since = 1, note = "a NonZero of an Expand that may change nothing")]
fn expanded_non_zero(
    cx: &mut Context,
    expanded: Tensor,
    mask: Tensor,
    places: Tensor,
) -> Result<Tensor> {
    if expanded.shape() == mask.shape() { Ok(places) } else { non_zero(cx, expanded) }
}
