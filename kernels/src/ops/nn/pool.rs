//! Pooling.

use crate::ops::tensor::scatter::{ScatterReduction, scatter_elements};
use crate::primitives::{
    AutoPad, Reduction, Window, WindowAttributes, mean, per_axis, pool, reduce,
};
use crate::record::prelude::*;
use crate::types::PerAxis;

#[kernel(domain = "ai.onnx", since = 1, types = [floats, i8, u8])]
pub(crate) fn max_pool(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] ceil_mode: bool,
    #[attr(default = &[])] dilations: &[i64],
    #[attr] kernel_shape: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(name = "storage_order", default = false)] column_major: bool,
    #[attr(default = &[])] strides: &[i64],
) -> Result<(Tensor, Option<Tensor>)> {
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode };
    let window = Window::of_pool(x.shape(), &kernel_sizes(kernel_shape)?, attributes)?;
    let highest = pool(cx, &x, &window, Reduction::Max)?;
    let indices = (cx.output_count() > 1).then(|| locate(cx, &x, &highest, &window, column_major));
    Ok((cx.map(highest.expr().cast(x.dtype()))?, indices.transpose()?))
}

/// The flat index in `x` of the first place in each window that holds its `highest` value.
fn locate(
    cx: &mut Context,
    x: &Tensor,
    highest: &Tensor,
    window: &Window,
    column_major: bool,
) -> Result<Tensor> {
    let values = window.patches(x, 0).widened();
    let is_highest = values.eq(highest.padded_rank(0, window.rank())) | !values.eq(&values);
    let candidates = window.patches(&Tensor::indices(x.shape())?, i32::MAX);
    let first = window.reduce_taps(cx, is_highest.select(candidates, i32::MAX), Reduction::Min)?;
    let mut index = first.expr();
    if column_major {
        let mut rest = index;
        let mut within = Expr::from(0);
        for &size in window.input.iter().rev() {
            within = within * size + &rest % size;
            rest = rest / size;
        }
        index = rest * window.input.elements() + within;
    }
    cx.map(index.cast(DataType::Int64))
}

#[kernel(domain = "ai.onnx", since = 9, types = [floats])]
fn max_unpool(
    cx: &mut Context,
    x: Tensor,
    indices: Tensor,
    output_shape: Option<Host<Shape>>,
    #[attr] kernel_shape: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let kernel = kernel_sizes(kernel_shape)?;
    let rank = kernel.rank();
    ensure!(x.rank() == rank + 2, "a window of {kernel} does not fit {x:?}");
    ensure!(indices.shape() == x.shape(), "the indices {indices:?} do not fit {x:?}");
    let pads = per_axis("pads", pads, 2 * rank, 0)?;
    let strides = per_axis("strides", strides, rank, 1)?;
    let unpooled_size = |axis: usize| {
        let Some(last) = x.shape()[2 + axis].checked_sub(1) else { return 0 };
        let last_start = last.saturating_mul(strides[axis]);
        last_start.saturating_add(kernel[axis]).saturating_sub(pads[axis] + pads[rank + axis])
    };
    let shape = match output_shape {
        Some(Host(shape)) => shape,
        None => Shape::join([&x.shape()[..2], &(0..rank).map(unpooled_size).collect::<Shape>()]),
    };
    let shape = shape.checked()?;
    let zeros = Tensor::full(&[shape.elements()], x.dtype(), 0)?;
    let flat = [x.shape().elements()];
    let (indices, x) = (cx.reshape(&indices, flat)?, cx.reshape(&x, flat)?);
    let scattered = scatter_elements(cx, zeros, indices, x, 0, ScatterReduction::None)?;
    cx.reshape(&scattered, shape)
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn average_pool(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] ceil_mode: bool,
    #[attr(default = false)] count_include_pad: bool,
    #[attr(default = &[])] dilations: &[i64],
    #[attr] kernel_shape: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode };
    let window = Window::of_pool(x.shape(), &kernel_sizes(kernel_shape)?, attributes)?;
    let sums = pool(cx, &x, &window, Reduction::Sum)?;
    let counts = window.tap_counts(count_include_pad).max(1).cast(sums.dtype());
    cx.map((sums.expr() / counts).narrowed(x.dtype()))
}

#[kernel(domain = "ai.onnx", since = 2, types = [floats])]
pub(crate) fn lp_pool(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = false)] ceil_mode: bool,
    #[attr(default = &[])] dilations: &[i64],
    #[attr] kernel_shape: &[i64],
    #[attr(default = 2)] p: usize,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode };
    let window = Window::of_pool(x.shape(), &kernel_sizes(kernel_shape)?, attributes)?;
    let norms = lp_norm(cx, &x.expr(), p, |cx, powers| {
        let powers = cx.map(powers)?;
        pool(cx, &powers, &window, Reduction::Sum)
    })?;
    cx.map(norms.narrowed(x.dtype()))
}

#[kernel(domain = "ai.onnx", since = 2, types = [floats])]
pub(crate) fn global_lp_pool(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 2)] p: usize,
) -> Result<Tensor> {
    let marked = spatial_axes(&x);
    let norms =
        lp_norm(cx, &x.expr(), p, |cx, powers| reduce(cx, powers, &marked, Reduction::Sum))?;
    cx.map(norms.narrowed(x.dtype()))
}

/// The `p`-norms of the groups of elements that `sum` adds up. Narrow floats give `float32`.
pub(crate) fn lp_norm(
    cx: &mut Context,
    x: &Expr,
    p: usize,
    sum: impl FnOnce(&mut Context, Expr) -> Result<Tensor>,
) -> Result<Expr> {
    let magnitude = x.widened().abs();
    Ok(match p {
        0 => bail!("p is 0, but a norm needs at least 1"),
        1 => sum(cx, magnitude)?.expr(),
        2 => sum(cx, magnitude.square())?.expr().sqrt(),
        _ => sum(cx, magnitude.pow(p))?.expr().pow(1.0 / p as f64),
    })
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn global_max_pool(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let highest = reduce(cx, &x, &spatial_axes(&x), Reduction::Max)?;
    cx.map(highest.expr().cast(x.dtype()))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn global_average_pool(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let average = mean(cx, &x, &spatial_axes(&x))?;
    cx.map(average.expr().narrowed(x.dtype()))
}

/// Marks the axes after the batch and the channels.
pub(crate) fn spatial_axes(x: &Tensor) -> PerAxis<bool> {
    (0..x.rank()).map(|axis| axis >= 2).collect()
}

pub(crate) fn kernel_sizes(kernel_shape: &[i64]) -> Result<Shape> {
    ensure!(
        kernel_shape.iter().all(|&size| size > 0),
        "kernel_shape {kernel_shape:?} is not positive"
    );
    let saturated = |&size| usize::try_from(size).unwrap_or(usize::MAX);
    kernel_shape.iter().map(saturated).collect::<Shape>().checked()
}
