//! Resize and Upsample. The host works out from the sizes which elements each place blends.

use opweave_macros::Named;

use super::resampling::{Axis, CoordinateMode, NearestMode, Resampler, Table};
use crate::primitives::{
    Interpolation, Reduction, Tap, blending_type, interpolate, reduce, restore,
};
use crate::record::prelude::*;
use crate::types::PerAxis;
use crate::types::row_major;

/// A filter with more taps is a loop, and a pass of its own.
const MAX_UNROLLED_TAPS: usize = 4;

/// How Resize reads its input `sizes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "snake_case")]
pub(crate) enum AspectRatioPolicy {
    /// As the exact sizes.
    Stretch = 0,
    /// As upper bounds, with one scale for all axes.
    NotLarger = 1,
    /// As lower bounds, with one scale for all axes.
    NotSmaller = 2,
}

#[kernel(domain = "ai.onnx", op = "Upsample", since = 7, note = "scales are an attribute")]
fn upsample_7(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = "nearest")] mode: &str,
    #[attr] scales: &[f32],
) -> Result<Tensor> {
    upsample(cx, x, Host(scales.to_vec()), mode)
}

#[kernel(domain = "ai.onnx", since = 9)]
fn upsample(
    cx: &mut Context,
    x: Tensor,
    scales: Host<Vec<f32>>,
    #[attr(default = "nearest")] mode: &str,
) -> Result<Tensor> {
    resize_10(cx, x, scales, mode)
}

#[kernel(domain = "ai.onnx", op = "Resize", since = 10)]
pub(crate) fn resize_10(
    cx: &mut Context,
    x: Tensor,
    scales: Host<Vec<f32>>,
    #[attr(default = "nearest")] mode: &str,
) -> Result<Tensor> {
    let resampler = Resampler {
        mode: Interpolation::from_any_name(mode)?,
        coordinates: CoordinateMode::Asymmetric,
        nearest: None,
        cubic_coefficient: -0.75,
        antialias: false,
        exclude_outside: false,
    };
    let axes = by_scales(&x, &row_major(x.rank()), &scales)?;
    resample(cx, x, &axes, &resampler, 0.0)
}

#[kernel(domain = "ai.onnx", since = 11, note = "32- and 64-bit integers are blended on the host")]
pub(crate) fn resize(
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
    let listed: PerAxis<usize> = match axes {
        Some(axes) => axes.iter().map(|&axis| x.shape().axis(axis)).collect::<Result<_>>()?,
        None => (0..x.rank()).collect(),
    };
    let repeats = (0..listed.len()).any(|at| listed[..at].contains(&listed[at]));
    ensure!(!repeats, "the axes {listed:?} repeat");

    // An empty tensor stands for an input that is left out.
    let mut axes = match (scales.filter(|s| !s.is_empty()), sizes.filter(|s| !s.is_empty())) {
        (Some(scales), None) => by_scales(&x, &listed, &scales)?,
        (None, Some(sizes)) => by_sizes(&x, &listed, &sizes, keep_aspect_ratio_policy)?,
        _ => bail!("exactly one of scales and sizes is needed"),
    };
    let crops = coordinate_transformation_mode == CoordinateMode::TfCropAndResize;
    if let Some(roi) = roi.filter(|roi| crops && roi.shape().elements() > 0) {
        let bounds: Vec<f64> = cx.value(&roi)?;
        let count = axes.len();
        ensure!(bounds.len() == 2 * count, "the roi {bounds:?} does not fit {count} axes");
        for (at, axis) in axes.iter_mut().enumerate() {
            axis.crop = [bounds[at], bounds[count + at]];
        }
    }
    let resampler = Resampler {
        mode,
        coordinates: coordinate_transformation_mode,
        nearest: Some(nearest_mode),
        cubic_coefficient: cubic_coeff_a.into(),
        antialias,
        exclude_outside,
    };
    resample(cx, x, &axes, &resampler, extrapolation_value)
}

fn by_scales(x: &Tensor, listed: &[usize], scales: &[f32]) -> Result<Vec<Axis>> {
    ensure!(scales.len() == listed.len(), "the scales {scales:?} do not fit {} axes", listed.len());
    let is_valid = scales.iter().all(|&scale| scale > 0.0 && scale.is_finite());
    ensure!(is_valid, "the scales {scales:?} are not all positive and finite");
    let scaled = |(&axis, &scale): (&usize, &f32)| {
        let exact = x.shape()[axis] as f64 * f64::from(scale);
        // Exporters count on float32 here: 10 × 0.7 is 7, though that scale is a little less.
        let size = if exact < f64::from(1 << f32::MANTISSA_DIGITS) {
            (exact as f32).into()
        } else {
            exact
        };
        Axis::new(x, axis, size as usize, scale.into())
    };
    Ok(listed.iter().zip(scales).map(scaled).collect())
}

fn by_sizes(
    x: &Tensor,
    listed: &[usize],
    sizes: &[usize],
    policy: AspectRatioPolicy,
) -> Result<Vec<Axis>> {
    ensure!(sizes.len() == listed.len(), "the sizes {sizes:?} do not fit {} axes", listed.len());
    let stretched = listed.iter().zip(sizes).map(|(&axis, &size)| {
        let scale =
            if size == x.shape()[axis] { 1.0 } else { size as f64 / x.shape()[axis] as f64 };
        Axis::new(x, axis, size, scale)
    });
    let scales = stretched.clone().map(|axis| axis.scale);
    let scale = match policy {
        AspectRatioPolicy::Stretch => return Ok(stretched.collect()),
        AspectRatioPolicy::NotLarger => scales.fold(f64::INFINITY, f64::min),
        AspectRatioPolicy::NotSmaller => scales.fold(0.0, f64::max),
    };
    let size = |axis: usize| (scale * x.shape()[axis] as f64 + 0.5) as usize;
    Ok(listed.iter().map(|&axis| Axis::new(x, axis, size(axis), scale)).collect())
}

fn resample(
    cx: &mut Context,
    x: Tensor,
    axes: &[Axis],
    resampler: &Resampler,
    extrapolation: f32,
) -> Result<Tensor> {
    let shape =
        axes.iter().fold(x.shape().clone(), |shape, axis| shape.with(axis.axis, axis.output));
    if shape.elements() == 0 {
        return Tensor::empty(shape, x.dtype());
    }
    ensure!(x.shape().elements() > 0, "cannot resize {x:?}, which is empty, to {shape}");
    let fits = i32::try_from(shape.elements()).is_ok();
    ensure!(fits, OutOfMemory, "a tensor of shape {shape} is too large for a GPU");
    let is_nearest = resampler.mode == Interpolation::Nearest;
    let dtype = if is_nearest { x.dtype() } else { blending_type(x.dtype())? };

    // What shrinks most goes first, to leave less for the later passes.
    let mut changed: Vec<&Axis> = axes.iter().filter(|axis| !axis.is_unchanged()).collect();
    changed.sort_by(|a, b| a.scale.total_cmp(&b.scale));
    let tables = changed.iter().map(|axis| resampler.table(cx, axis, dtype));
    let tables: Vec<Table> = tables.collect::<Result<_>>()?;
    let (wide, narrow): (Vec<_>, Vec<_>) =
        tables.iter().partition(|table| table.taps() > MAX_UNROLLED_TAPS);
    let mut y = x.clone();
    for table in wide {
        y = filter_in_loop(cx, &y, table, dtype)?;
    }
    // Two passes of 4 taps read less than one of 16.
    let axes_per_pass = if resampler.mode == Interpolation::Cubic { 1 } else { 2 };
    for tables in narrow.chunks(axes_per_pass) {
        y = filter_unrolled(cx, &y, tables, dtype)?;
    }
    for table in &tables {
        if let Some(is_outside) = &table.is_outside {
            let is_outside = is_outside.padded_rank(0, x.rank() - 1 - table.axis).expr();
            y = cx.map(is_outside.select(extrapolation, y))?;
        }
    }
    let y = cx.map(restore(y.expr(), x.dtype()))?.varying_as(x.shape());
    // As for a window, a signal's new length varies, and an image's new sizes count as fixed.
    Ok(if let [only] = changed[..] { y.growing_with(x.shape(), only.axis) } else { y })
}

fn filter_unrolled(
    cx: &mut Context,
    x: &Tensor,
    tables: &[&Table],
    dtype: DataType,
) -> Result<Tensor> {
    let mut axes: Vec<_> = Expr::coordinates(x.shape()).into_iter().map(Tap::exactly).collect();
    for table in tables {
        let later = x.rank() - 1 - table.axis;
        let first = table.first.padded_rank(0, later).expr();
        axes[table.axis] = match &table.weights {
            None => Tap::exactly(first),
            Some(weights) => {
                let weight = |tap| weights.pick(1, tap).map(|w| w.padded_rank(0, later).expr());
                let tap = |tap| Ok(Tap::weighted(&first + tap, weight(tap)?));
                (0..table.taps()).map(tap).collect::<Result<_>>()?
            }
        };
    }
    cx.map_in_order(&interpolate(x, &axes, dtype), &x.layout.memory_order())
}

/// Sums over a new last axis, along which the taps lie.
fn filter_in_loop(cx: &mut Context, x: &Tensor, table: &Table, dtype: DataType) -> Result<Tensor> {
    let (rank, later) = (x.rank(), x.rank() - 1 - table.axis);
    let domain = Shape::join([x.shape(), &[table.taps()]]);
    let mut coordinates = Expr::coordinates(&domain);
    coordinates[table.axis] = table.first.padded_rank(0, later + 1).expr() + &coordinates[rank];
    let mut terms = x.padded_rank(0, 1).broadcast_to(&domain)?.at(&coordinates).cast(dtype);
    if let Some(weights) = &table.weights {
        terms = terms * weights.padded_rank(0, later).move_axis(1, -1)?;
    }
    let marked: PerAxis<bool> = (0..=rank).map(|axis| axis == rank).collect();
    reduce(cx, terms, &marked, Reduction::Sum)?.pick(rank, 0)
}
