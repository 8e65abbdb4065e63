//! The operators that the runtime's rewrites put in place of spelled-out patterns.
//!
//! A rewrite sees no shapes, so each of these gives what its pattern gives for any operands.

use crate::ops::nn::normalization::{group_normalization, instance_normalization};
use crate::ops::tensor::shape::reshaped_sizes;
use crate::primitives;
use crate::record::prelude::*;
use crate::types::mark_axes;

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

#[kernel(domain = "opweave", since = 1, types = [floats], note = "the core of a spelled-out GELU")]
fn one_plus_erf(
    cx: &mut Context,
    x: Tensor,
    multipliers: &[Tensor],
    #[attr] factor: f32,
) -> Result<Tensor> {
    cx.map(multipliers.iter().fold((x.expr() * -factor).erfc(), |y, multiplier| y * multiplier))
}
