//! Sampling at the points of a grid.

use opweave_macros::Named;

use crate::primitives::{Interpolation, Tap, blending_type, interpolate, restore};
use crate::record::prelude::*;
use crate::types::row_major;

/// What GridSample reads outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "lowercase")]
pub(crate) enum GridPadding {
    /// Zero.
    Zeros = 0,
    /// The nearest pixel.
    Border = 1,
    /// The image, mirrored at its edges.
    Reflection = 2,
}

#[kernel(domain = "ai.onnx", since = 16, note = "32- and 64-bit integers are blended on the host")]
pub(crate) fn grid_sample(
    cx: &mut Context,
    x: Tensor,
    grid: Tensor,
    #[attr(default = false)] align_corners: bool,
    #[attr(default = "linear")] mode: &str,
    #[attr(default = GridPadding::Zeros)] padding_mode: GridPadding,
) -> Result<Tensor> {
    let mode = Interpolation::from_any_name(mode)?;
    let rank = x.rank().saturating_sub(2);
    let fits = rank > 0
        && grid.rank() == x.rank()
        && grid.dtype().is_float()
        && [grid.shape()[0], grid.shape()[rank + 1]] == [x.shape()[0], rank];
    ensure!(fits, "the grid {grid:?} does not fit {x:?}");
    let shape = Shape::join([&x.shape()[..2], &grid.shape()[1..=rank]]);

    let mut axes = Vec::from([0, 1].map(|axis| Tap::exactly(Expr::coordinate(&shape, axis))));
    for (axis, &size) in x.shape()[2..].iter().enumerate() {
        // A point lists its coordinates from the innermost axis outwards.
        let unit = grid.pick(rank + 1, rank - 1 - axis)?.unsqueeze(&[1])?.expr().widened() + 1;
        let place = match align_corners {
            true => unit * 0.5 * size.saturating_sub(1),
            false => (unit * size - 1) * 0.5,
        };
        let taps = match mode {
            Interpolation::Nearest => Tap::nearest(&place),
            Interpolation::Linear => Tap::linear(&place),
            Interpolation::Cubic => Tap::cubic(&place),
        };
        let pad = |tap: Tap| match padding_mode {
            GridPadding::Zeros => tap.zero_outside(size),
            GridPadding::Border => tap,
            GridPadding::Reflection => {
                Tap { index: reflect(&tap.index, size, align_corners), ..tap }
            }
        };
        axes.push(taps.into_iter().map(pad).collect());
    }
    let dtype = if mode == Interpolation::Nearest { x.dtype() } else { blending_type(x.dtype())? };
    cx.map_in_order(&restore(interpolate(&x, &axes, dtype), x.dtype()), &x.layout.memory_order())
}

/// Mirrors `index` into `0..size`: at the centres of the end pixels, or else at their outer edges.
fn reflect(index: &Expr, size: usize, at_centres: bool) -> Expr {
    let (positive, period, mirror) = match at_centres {
        true => (index.abs(), 2 * size.saturating_sub(1), 2 * size.saturating_sub(1)),
        false => (index.max(-index - 1), 2 * size, (2 * size).saturating_sub(1)),
    };
    let phase = positive % period.max(1);
    phase.min(Expr::from(mirror) - &phase)
}

#[kernel(domain = "ai.onnx", since = 20, types = [floats])]
fn affine_grid(
    cx: &mut Context,
    theta: Tensor,
    size: Host<Shape>,
    #[attr(default = false)] align_corners: bool,
) -> Result<Tensor> {
    let rank = size.rank().saturating_sub(2);
    let fits = rank > 0 && theta.shape()[..] == [size[0], rank, rank + 1];
    ensure!(fits, "the transforms {theta:?} do not fit an image of shape {}", *size);
    let shape = Shape::join([&size[..1], &size[2..], &[rank]]);
    let spatial: Vec<i64> = (1..=rank as i64).collect();
    let column = |at| Result::<_>::Ok(theta.pick(2, at)?.unsqueeze(&spatial)?.expr().widened());

    let mut point = column(rank)?;
    for (axis, &count) in size[2..].iter().enumerate() {
        let last = count.saturating_sub(1);
        let centred = (Expr::coordinate(&shape, 1 + axis) * 2 - last).cast(point.dtype());
        let unit = centred / if align_corners { last.max(1) } else { count };
        point = point + column(rank - 1 - axis)? * unit;
    }
    cx.map_in_order(&point.cast(theta.dtype()), &row_major(shape.rank()))
}
