//! Transposed convolution: each element spreads over a window, and overlapping windows add up.
//!
//! The [`Window`] is that of the forward convolution, so its `input` is the size of the result.

use super::window::per_axis;
use crate::primitives::{AutoPad, Reduction, Window, WindowAttributes, convolve, matmul};
use crate::record::prelude::*;
use crate::types::PerAxis;

impl Window {
    /// The window that has `positions` places, by the rules of ONNX's ConvTranspose.
    pub fn transposed(
        positions: &[usize],
        kernel: &[usize],
        attributes: WindowAttributes,
        output_padding: &[i64],
        output_shape: &[i64],
    ) -> Result<Self> {
        let rank = kernel.len();
        ensure!(!kernel.contains(&0), "the window {kernel:?} is empty");
        let pads = per_axis("pads", attributes.pads, 2 * rank, 0)?;
        let extra = per_axis("output_padding", output_padding, rank, 0)?;
        let given = per_axis("output_shape", output_shape, rank, 0)?;
        let mut window = Self {
            kernel: kernel.into(),
            strides: per_axis("strides", attributes.strides, rank, 1)?,
            dilations: per_axis("dilations", attributes.dilations, rank, 1)?,
            output: positions.into(),
            ..Self::default()
        };
        for axis in 0..rank {
            let (count, stride) = (positions[axis] as i128, window.strides[axis] as i128);
            let span = (kernel[axis] as i128 - 1) * window.dilations[axis] as i128 + 1;
            let full = (count - 1) * stride + span + extra[axis] as i128;
            let [before, after] = [pads[axis], pads[rank + axis]].map(|pad| pad as i128);
            let size = match attributes.auto_pad {
                _ if !output_shape.is_empty() => given[axis] as i128,
                AutoPad::Notset => full - before - after,
                AutoPad::Valid => full,
                AutoPad::SameUpper | AutoPad::SameLower => count * stride,
            };
            let fits = size >= 0 && i32::try_from(size.max(full) + span + stride).is_ok();
            ensure!(fits, "axis {} of the result would have size {size} of {full}", axis + 2);
            // A size beyond the reach of the windows is made up at the end.
            let cut = (full - size).max(0);
            let before = match attributes.auto_pad {
                AutoPad::Notset if output_shape.is_empty() => before,
                AutoPad::SameUpper => cut / 2,
                _ => cut - cut / 2,
            };
            window.input.push_axis(size as usize);
            window.pads_before.push_axis(before as usize);
            window.pads_after.push_axis((cut - before) as usize);
        }
        Ok(window)
    }

    /// Whether the taps that reach any one place of the input form a window of their own.
    fn splits_into_phases(&self) -> bool {
        (0..self.rank()).all(|axis| {
            let stride = self.strides[axis];
            stride == 1 || (self.dilations[axis] == 1 && self.kernel[axis].is_multiple_of(stride))
        })
    }
}

/// Spreads `x`, of `[batch, channels, ...]`, by `w`, of `[channels, filters / groups, ...]`.
pub(crate) fn convolve_transposed(
    cx: &mut Context,
    x: &Tensor,
    w: &Tensor,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (batch, channels, filters) = (x.shape()[0], x.shape()[1], w.shape()[1]);
    let fits = groups > 0 && channels.is_multiple_of(groups) && w.shape()[0] == channels;
    ensure!(fits && x.dtype() == w.dtype(), "cannot convolve {x:?} with {w:?} in {groups} groups");
    let shape = Shape::join([&[batch, filters.saturating_mul(groups)], &window.input]).checked()?;
    if shape.elements() == 0 || x.shape().elements() == 0 {
        return Tensor::full(&shape, x.dtype(), 0);
    }

    let varying = |y: Tensor| {
        let y = y.varying_as(x.shape());
        if window.rank() == 1 { y.growing_with(x.shape(), 2) } else { y }
    };
    let w = cx.reshape(w, Shape::join([&[groups, channels / groups], &w.shape()[1..]]))?;
    let factors = if channels == groups {
        let ones = vec![1; window.rank()];
        let w = cx.reshape(&w, Shape::join([&[1, groups, filters], &ones, &window.kernel]))?;
        vec![x.unsqueeze(&[2])?.padded_rank(0, window.rank()), w]
    } else if window.splits_into_phases() {
        return by_phases(cx, x, &w, window).map(varying);
    } else {
        vec![patches_by_matmul(cx, x, &w, window)?]
    };
    let sums = overlap_add(cx, &factors, window)?;
    let y = cx.map(sums.expr().cast(x.dtype()))?;
    cx.reshape(&y, shape).map(varying)
}

/// One ordinary convolution, with a set of filters for each remainder of a place by the stride.
///
/// `w` is `[groups, channels, filters, kernel...]`. In one dimension the result needs no shuffle.
fn by_phases(cx: &mut Context, x: &Tensor, w: &Tensor, window: &Window) -> Result<Tensor> {
    let (rank, batch, groups, filters) = (window.rank(), x.shape()[0], w.shape()[0], w.shape()[2]);
    let kernel: Shape = (0..rank).map(|axis| window.kernel[axis] / window.strides[axis]).collect();
    let (mut pads, mut skipped) = (vec![0; 2 * rank], PerAxis::new());
    for axis in 0..rank {
        let (stride, before) = (window.strides[axis], window.pads_before[axis]);
        let reach = (kernel[axis] - 1) * window.dilations[axis];
        let first = (before / stride).min(reach);
        let end = (before + window.input[axis]).div_ceil(stride).max(first + 1);
        pads[axis] = (reach - first) as i64;
        pads[rank + axis] = end.saturating_sub(window.output[axis]) as i64;
        skipped.push(before - first * stride);
    }
    let dilations: Vec<i64> = window.dilations.iter().map(|&dilation| dilation as i64).collect();
    let attributes = WindowAttributes { dilations: &dilations, pads: &pads, ..Default::default() };
    let forward = Window::new(x.shape(), &kernel, attributes)?;
    let w = phase_filters(cx, w, &kernel, &window.strides)?;
    let y = convolve(cx, x, &w, &forward, groups)?;

    // From `[batch, groups, phases..., filters, places...]` to `[batch, (place, phase)..., channels]`.
    let split = Shape::join([&[batch, groups], &window.strides, &[filters], &forward.output]);
    let pairs: Shape = (0..rank).flat_map(|axis| [3 + rank + axis, 2 + axis]).collect();
    let y = cx.reshape(&y, split)?.permute(&Shape::join([&[0], &pairs, &[1, 2 + rank]]))?;
    let sizes: Shape = (0..rank).map(|axis| forward.output[axis] * window.strides[axis]).collect();
    let y = cx.reshape(&y, Shape::join([&[batch], &sizes, &[groups * filters]]))?;
    let crop = |y: Tensor, axis: usize| y.narrow(2 + axis, skipped[axis], window.input[axis]);
    (0..rank).try_fold(y.move_axis(-1, 1)?, crop)
}

/// The weights of [`by_phases`], mirrored: `[groups * phases * filters, channels, kernel...]`.
fn phase_filters(cx: &mut Context, w: &Tensor, kernel: &Shape, strides: &Shape) -> Result<Tensor> {
    let (rank, groups, channels) = (kernel.rank(), w.shape()[0], w.shape()[1]);
    let pairs: Shape = (0..rank).flat_map(|axis| [kernel[axis], strides[axis]]).collect();
    let mut w = cx.reshape(w, Shape::join([&w.shape()[..3], &pairs]))?;
    let taps: Shape = (0..rank).map(|axis| 3 + 2 * axis).collect();
    let phases: Shape = taps.iter().map(|axis| axis + 1).collect();
    for (&axis, &size) in taps.iter().zip(kernel.iter()) {
        w = w.stepped(axis, size - 1, size, -1)?;
    }
    // This is the order in which `convolve` reads them, so they are rearranged only once.
    let columns = strides.elements() * w.shape()[2];
    let packed = cx.packed(&w.permute(&Shape::join([&[0], &taps, &[1], &phases, &[2]]))?)?;
    let w = cx.reshape(&packed, Shape::join([&[groups], kernel, &[channels, columns]]))?;
    let w = w.move_axis(-1, 1)?.move_axis(-1, 2)?;
    cx.reshape(&w, Shape::join([&[groups * columns, channels], kernel]))
}

/// What each element adds to its window: `[batch, groups, filters, positions..., kernel...]`.
fn patches_by_matmul(cx: &mut Context, x: &Tensor, w: &Tensor, window: &Window) -> Result<Tensor> {
    let (batch, groups, channels) = (x.shape()[0], w.shape()[0], w.shape()[1]);
    let filters = w.shape()[2];
    let rows = [batch * window.output.elements(), groups, channels];
    let x = cx.reshape(&x.move_axis(1, -1)?, rows)?.move_axis(1, 0)?;
    let w = cx.packed(&w.move_axis(2, -1)?)?;
    let w = cx.reshape(&w, [groups, channels, window.kernel.elements() * filters])?;
    let products = matmul(cx, &x, &w)?;
    let split = Shape::join([&[groups, batch], &window.output, &window.kernel, &[filters]]);
    cx.reshape(&products, split)?.move_axis(0, 1)?.move_axis(-1, 2)
}

/// Lays the patches of `window` back on its input, and adds them where they overlap.
///
/// The patches are the product of `factors`, which broadcast to `[leading..., output..., kernel...]`.
/// Narrow floats give `float32`.
pub(crate) fn overlap_add(cx: &mut Context, factors: &[Tensor], window: &Window) -> Result<Tensor> {
    let rank = window.rank();
    let shape = factors.iter().try_fold(Shape::default(), |shape, x| shape.broadcast(x.shape()))?;
    let leading = shape.rank() - 2 * rank;
    // Without dilation only every `stride`-th tap can reach a given place.
    let step = |axis: usize| if window.dilations[axis] == 1 { window.strides[axis] } else { 1 };
    let candidates: Shape =
        (0..rank).map(|axis| window.kernel[axis].div_ceil(step(axis))).collect();
    let domain = Shape::join([&shape[..leading], &window.input, &candidates]).checked()?;

    let mut coordinates = Expr::coordinates(&domain);
    let mut reaches = Expr::from(true);
    for axis in 0..rank {
        let (outer, inner) = (leading + axis, leading + rank + axis);
        let place = &coordinates[outer] + window.pads_before[axis];
        let tap = &coordinates[inner] * step(axis) + &place % step(axis);
        let start = place - &tap * window.dilations[axis];
        let position = &start / window.strides[axis];
        let is_start = start.ge(0) & (&position * window.strides[axis]).eq(&start);
        reaches =
            is_start & position.lt(window.output[axis]) & tap.lt(window.kernel[axis]) & reaches;
        (coordinates[outer], coordinates[inner]) = (position, tap);
    }
    let read = |x: &Tensor| x.broadcast_to(&shape).map(|x| x.at(&coordinates).widened());
    let mut product = read(&factors[0])?;
    for x in &factors[1..] {
        product = product * read(x)?;
    }
    let reduction = if product.dtype() == DataType::Bool { Reduction::Max } else { Reduction::Sum };
    window.reduce_taps(cx, reaches.select(product, 0), reduction)
}
