//! Normalizations. Their statistics are computed in at least `float32`.

use super::pool::{lp_norm, spatial_axes};
use crate::ir::Source;
use crate::primitives::{Reduction, Window, WindowAttributes, mean, normalize, reduce};
use crate::record::prelude::*;
use crate::types::{PerAxis, axes_from, mark_axes};

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "before opset 17, ONNX Runtime's own")]
fn layer_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    b: Option<Tensor>,
    #[attr(default = -1)] axis: i64,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(default = DataType::Float32)] stash_type: DataType,
) -> Result<Vec<Tensor>> {
    let layer = Layer::new(x, axis, true, epsilon)?;
    let mut outputs = vec![layer.apply(cx, &scale, b.as_ref())?];
    if cx.output_count() > 1 {
        outputs.extend(layer.statistics(cx, stash_type)?);
    }
    Ok(outputs)
}

#[kernel(domain = "ai.onnx", op = "RMSNormalization", since = 23, types = [floats])]
fn rms_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    #[attr(default = -1)] axis: i64,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr] _stash_type: Option<DataType>,
) -> Result<Tensor> {
    Layer::new(x, axis, false, epsilon)?.apply(cx, &scale, None)
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats], note = "ONNX Runtime's RMSNormalization")]
fn simplified_layer_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    #[attr(default = -1)] axis: i64,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(default = DataType::Float32)] stash_type: DataType,
) -> Result<Vec<Tensor>> {
    let layer = Layer::new(x, axis, false, epsilon)?;
    let mut outputs = vec![layer.apply(cx, &scale, None)?];
    if cx.output_count() > 1 {
        let [_, inverse_deviation] = layer.statistics(cx, stash_type)?;
        outputs.push(inverse_deviation);
    }
    Ok(outputs)
}

/// A normalization over trailing axes: by the mean and deviation if `centred`, else by the RMS.
pub(crate) struct Layer {
    x: Tensor,
    marked: PerAxis<bool>,
    centred: bool,
    epsilon: f32,
}

impl Layer {
    pub fn new(x: Tensor, axis: i64, centred: bool, epsilon: f32) -> Result<Self> {
        Ok(Self { marked: axes_from(axis, x.rank())?, x, centred, epsilon })
    }

    /// The normalized values, scaled and shifted, in the type of `scale`.
    pub fn apply(&self, cx: &mut Context, scale: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let normalized = normalize(cx, &self.x, &self.marked, self.centred, self.epsilon)?;
        cx.map(scale_and_shift(normalized.expr(), scale, bias)?.narrowed(scale.dtype()))
    }

    /// What is subtracted from each row, and what it is then multiplied by.
    pub fn statistics(&self, cx: &mut Context, dtype: DataType) -> Result<[Tensor; 2]> {
        let (centre, spread) = if self.centred {
            moments(cx, &self.x, &self.marked)?
        } else {
            let mean_square = mean(cx, self.x.expr().widened().square(), &self.marked)?;
            (Tensor::full(mean_square.shape(), dtype, 0)?, mean_square)
        };
        let factor = 1.0 / (spread.expr() + self.epsilon).sqrt();
        Ok([cx.map(centre.expr().cast(dtype))?, cx.map(factor.cast(dtype))?])
    }
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn instance_normalization(
    cx: &mut Context,
    input: Tensor,
    scale: Tensor,
    b: Tensor,
    #[attr(default = 1e-5)] epsilon: f32,
) -> Result<Tensor> {
    ensure!(input.rank() >= 2, "{input:?} has no channels");
    let normalized = normalize(cx, &input, &spatial_axes(&input), true, epsilon)?;
    let [scale, b] = [scale, b].map(|p| p.padded_rank(0, input.rank() - 2));
    cx.map(scale_and_shift(normalized.expr(), &scale, Some(&b))?.narrowed(input.dtype()))
}

#[kernel(domain = "ai.onnx", since = 18, types = [floats])]
pub(crate) fn group_normalization(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(name = "num_groups")] groups: usize,
    #[attr] _stash_type: Option<DataType>,
) -> Result<Tensor> {
    let divides = x.rank() >= 2 && groups > 0 && x.shape()[1].is_multiple_of(groups);
    ensure!(divides, "the channels of {x:?} do not form {groups} groups");
    let members = x.shape()[1] / groups;
    let grouped =
        cx.reshape(&x, Shape::join([&[x.shape()[0], groups, members], &x.shape()[2..]]))?;
    let normalized = normalize(cx, &grouped, &spatial_axes(&grouped), true, epsilon)?;

    let runs_on_gpu =
        matches!(normalized.source, Source::Device(_)) && x.dtype() != DataType::Float64;
    // Before opset 21 there is a parameter for each group, not for each channel.
    let mut by_group = |p: &Tensor| {
        let each = if p.shape().elements() == groups { 1 } else { members };
        let p = cx.reshape(p, [groups, each])?;
        // Where channels lie last, a weight that is repeated as it is uploaded can be read in quads.
        let is_repeated = each < members && p.packed_source().is_some() && runs_on_gpu;
        let p = if is_repeated { cx.packed(&p.broadcast_to(&[groups, members])?)? } else { p };
        Result::<_>::Ok(p.padded_rank(0, x.rank() - 2))
    };
    let y = scale_and_shift(normalized.expr(), &by_group(&scale)?, Some(&by_group(&bias)?))?;
    // Channels that lie last in memory stay there.
    let y = cx.map_in_order(&y.narrowed(x.dtype()), &grouped.layout.memory_order())?;
    cx.reshape(&y, x.shape())
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
pub(crate) fn mean_variance_normalization(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = &[0, 2, 3])] axes: &[i64],
    #[attr(default = 1e-9)] epsilon: f32,
) -> Result<Tensor> {
    let marked = match axes {
        [] => PerAxis::from_elem(true, x.rank()),
        _ => mark_axes(axes, x.rank())?,
    };
    let (mean, variance) = moments(cx, &x, &marked)?;
    cx.map(((x.expr().widened() - mean) / (variance.expr().sqrt() + epsilon)).cast(x.dtype()))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn lp_normalization(
    cx: &mut Context,
    input: Tensor,
    #[attr(default = -1)] axis: i64,
    #[attr(default = 2)] p: usize,
) -> Result<Tensor> {
    let marked = mark_axes(&[axis], input.rank())?;
    // With the largest magnitude at 1, no power overflows and no sum vanishes.
    let largest = reduce(cx, input.expr().abs(), &marked, Reduction::Max)?.expr();
    let is_usable = largest.gt(0) & largest.lt(f64::INFINITY);
    let scaled = input.expr().widened() / is_usable.select(&largest, 1);
    let norm = lp_norm(cx, &scaled, p, |cx, powers| reduce(cx, powers, &marked, Reduction::Sum))?;
    cx.map(largest.eq(0).select(0, scaled / norm).cast(input.dtype()))
}

#[kernel(domain = "ai.onnx", op = "LRN", since = 1, types = [floats])]
fn lrn(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 1e-4)] alpha: f32,
    #[attr(default = 0.75)] beta: f32,
    #[attr(default = 1.0)] bias: f32,
    #[attr] size: usize,
) -> Result<Tensor> {
    ensure!(x.rank() >= 2, "{x:?} has no channels");
    let pads = &[(size as i64 - 1) / 2, size as i64 / 2];
    let attributes = WindowAttributes { pads, ..Default::default() };
    let window = Window::new(&[1, 1, x.shape()[1]].into(), &[size], attributes)?;
    let squares = window.patches(&x.move_axis(1, -1)?, 0).widened().square();
    let sums = window.reduce_taps(cx, squares, Reduction::Sum)?.move_axis(-1, 1)?;
    let divisor = (sums.expr() * (f64::from(alpha) / size as f64) + bias).pow(beta);
    cx.map((x.expr().widened() / divisor).cast(x.dtype()))
}

/// A node trains if it has more than one output, whether or not those are read.
#[kernel(domain = "ai.onnx", op = "BatchNormalization", since = 7, types = [floats])]
fn batch_normalization_7(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    b: Tensor,
    mean: Tensor,
    var: Tensor,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(default = 0.9)] momentum: f32,
    #[attr] _spatial: Option<bool>,
) -> Result<Vec<Tensor>> {
    let trains = cx.output_count() > 1;
    batch_normalization(cx, x, scale, b, mean, var, epsilon, momentum, trains)
}

#[kernel(domain = "ai.onnx", since = 14, types = [floats])]
pub(crate) fn batch_normalization(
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
        // With `spatial = 0`, the parameters have the later axes too.
        let kept = 1..=input_mean.rank();
        moments(cx, &x, &(0..x.rank()).map(|axis| !kept.contains(&axis)).collect::<PerAxis<_>>())?
    } else {
        (per_channel(&input_mean), per_channel(&input_var))
    };
    let wide = |p: &Tensor| p.expr().cast(x.dtype().widened());
    let deviation = (wide(&variance) + epsilon).sqrt();
    let normalized = (wide(&x) - wide(&mean)) / &deviation;
    let y = scale_and_shift(normalized, &per_channel(&scale), Some(&per_channel(&b)))?;
    let mut outputs = vec![cx.map(y.cast(x.dtype()))?];
    if training_mode {
        let blend = |running: &Tensor, current: &Tensor| {
            wide(&per_channel(running)) * momentum + current.expr() * (1.0 - momentum)
        };
        // The last two exist before opset 14. `saved_var` is what ONNX Runtime keeps in it.
        let statistics = [
            (blend(&input_mean, &mean), &input_mean),
            (blend(&input_var, &variance), &input_var),
            (mean.expr(), &input_mean),
            (1.0 / deviation, &input_var),
        ];
        for (statistic, like) in statistics {
            let statistic = cx.map(statistic.cast(like.dtype()))?;
            outputs.push(cx.reshape(&statistic, like.shape())?);
        }
    }
    Ok(outputs)
}

/// `x * scale + bias` in the type and shape of `x`.
fn scale_and_shift(x: Expr, scale: &Tensor, bias: Option<&Tensor>) -> Result<Expr> {
    x.check()?;
    let fitted = |p: &Tensor| p.broadcast_to(x.shape()).map(|p| p.expr().cast(x.dtype()));
    let scaled = &x * fitted(scale)?;
    Ok(match bias {
        Some(bias) => scaled + fitted(bias)?,
        None => scaled,
    })
}

/// The mean and the variance over the axes that are `marked`.
pub(crate) fn moments(cx: &mut Context, x: &Tensor, marked: &[bool]) -> Result<(Tensor, Tensor)> {
    let centre = mean(cx, x, marked)?;
    let variance = mean(cx, (x.expr().widened() - &centre).square(), marked)?;
    Ok((centre, variance))
}
