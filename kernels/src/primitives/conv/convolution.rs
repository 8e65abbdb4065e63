//! Convolution in any number of dimensions. Results have their channels last in memory.

use super::window::MAX_TAPS;
use super::{patches, winograd};
use crate::primitives::matmul::gemm::{Gemm, MAX_DEPTH};
use crate::primitives::matmul::tile::Problem;
use crate::primitives::{Reduction, Window, matmul, reduce};
use crate::record::prelude::*;
use crate::types::PerAxis;

/// Convolves `x`, of `[batch, channels, ...]`, with `w`, of `[filters, channels / groups, ...]`.
pub(crate) fn convolve(
    cx: &mut Context,
    x: &Tensor,
    w: &Tensor,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (channels, filters) = (x.shape()[1], w.shape()[0]);
    let fits =
        groups > 0 && filters % groups == 0 && w.shape()[1].checked_mul(groups) == Some(channels);
    ensure!(fits && x.dtype() == w.dtype(), "cannot convolve {x:?} with {w:?} in {groups} groups");

    let depth = w.shape()[1..].iter().product::<usize>();
    let is_empty = [x.shape(), w.shape(), &window.output].iter().any(|shape| shape.contains(&0));
    let is_pointwise = window.kernel.elements() == 1 && window.output == window.input;
    if x.dtype() == DataType::Float64 && !is_empty {
        product_of_patches(cx, x, w, window, groups)
    } else if x.dtype().widened() != DataType::Float32 || depth > MAX_DEPTH || is_empty {
        sum_of_products(cx, x, w, window, groups)
    } else if groups == channels && groups == filters && depth <= MAX_TAPS {
        depthwise(cx, x, w, window)
    } else if groups == 1 && is_pointwise && window.strides.elements() == 1 {
        let w = cx.reshape(w, [filters, channels])?.move_axis(0, 1)?;
        matmul(cx, &x.move_axis(1, -1)?, &w)?.move_axis(-1, 1)
    } else {
        implicit_gemm(cx, x, w, window, groups)
    }
}

fn depthwise(cx: &mut Context, x: &Tensor, w: &Tensor, window: &Window) -> Result<Tensor> {
    let w = cx.packed(&w.move_axis(0, -1)?)?;
    window.fold(cx, x, x.dtype(), |dispatch, quads| {
        dispatch.function("initial", [], |[]| 0.0.into()).input("w", w).quads(quads)
    })
}

/// A matrix product whose rows are the windows, gathered as they are needed.
fn implicit_gemm(
    cx: &mut Context,
    x: &Tensor,
    w: &Tensor,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (filters, group_channels) = (w.shape()[0], w.shape()[1]);
    let positions = window.positions(x);
    let problem = Problem {
        batch: groups,
        rows: positions.elements(),
        columns: filters / groups,
        depth: group_channels * window.kernel.elements(),
    };
    let by_group = cx.reshape(w, Shape::join([&[groups, filters / groups], &w.shape()[1..]]))?;
    let gemm = Gemm {
        problem,
        capacity: Problem { rows: cx.capacity(&positions, 0..positions.rank()), ..problem },
        b: Some(cx.packed(&by_group.move_axis(2, -1)?.move_axis(1, -1)?)?),
        shape: positions.clone().then(&[filters].into()).checked()?,
        interleaved: true,
        dtype: x.dtype(),
    };
    let image = cx.contiguous(&x.move_axis(1, -1)?)?;
    if let Some(y) = patches::convolve(cx, &image, window, &gemm)? {
        return y.move_axis(-1, 1);
    }
    if let Some(y) = winograd::convolve(cx, &image, window, &gemm)? {
        return y.move_axis(-1, 1);
    }
    let y = gemm.run(cx, group_channels, |dispatch| {
        window
            .describe(dispatch)
            .shape("output", &positions)
            .uniform("channels", x.shape()[1])
            .divisor("group_channels", group_channels)
            .constant("has_few_channels", group_channels < 4)
            .input("a", image)
    })?;
    y.move_axis(-1, 1)
}

/// A matrix product with the windows, which are stored first.
fn product_of_patches(
    cx: &mut Context,
    x: &Tensor,
    w: &Tensor,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (batch, filters, channels) = (x.shape()[0], w.shape()[0], w.shape()[1]);
    let (depth, positions) = (channels * window.kernel.elements(), window.output.elements());
    let outputs = 2..2 + window.rank();
    let order: PerAxis<usize> =
        (0..2).chain(outputs.end..2 + 2 * window.rank()).chain(outputs).collect();
    let patches = cx.map_in_order(&window.patches(x, 0), &order)?.permute(&order)?;
    let patches = cx.reshape(&patches, [batch, groups, depth, positions])?;
    let w = cx.reshape(w, [groups, filters / groups, depth])?;
    let y = matmul(cx, &w, &patches)?;
    cx.reshape(&y, Shape::join([&[batch, filters], &window.output]))
}

/// Any type, over `[batch, group, filter, channel, output..., kernel...]`.
fn sum_of_products(
    cx: &mut Context,
    x: &Tensor,
    w: &Tensor,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (batch, filters, channels) = (x.shape()[0], w.shape()[0], w.shape()[1]);
    let x = cx.reshape(x, Shape::join([&[batch, groups, 1, channels], &window.input]))?;
    let ones = vec![1; window.rank()];
    let w =
        cx.reshape(w, Shape::join([&[groups, filters / groups, channels], &ones, &window.kernel]))?;
    let products = window.patches(&x, 0).widened() * w.expr().widened();
    let first_tap = 4 + window.rank();
    let marked: PerAxis<bool> =
        (0..first_tap + window.rank()).map(|axis| axis == 3 || axis >= first_tap).collect();
    let sums = reduce(cx, products, &marked, Reduction::Sum)?;
    let y = cx.reshape(&sums, Shape::join([&[batch, filters], &window.output]))?;
    cx.map(y.expr().cast(x.dtype()))
}
