//! Pooling.

use crate::prelude::*;
use crate::primitives::{AutoPad, Reduction, Window, WindowAttributes, mean, pool};
use crate::shape::PerAxis;

#[kernel(domain = "ai.onnx", since = 1, types = [floats, i8, u8])]
fn max_pool(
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
    let window = Window::new(x.shape(), &kernel_sizes(kernel_shape)?, attributes)?;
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

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn global_average_pool(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let average = mean(cx, &x, &spatial_axes(&x))?;
    cx.map(average.expr().cast(x.dtype()))
}

fn spatial_axes(x: &Tensor) -> PerAxis<bool> {
    (0..x.rank()).map(|axis| axis >= 2).collect()
}

fn kernel_sizes(kernel_shape: &[i64]) -> Result<Shape> {
    ensure!(
        kernel_shape.iter().all(|&size| size > 0),
        "kernel_shape {kernel_shape:?} is not positive"
    );
    kernel_shape.iter().map(|&size| size as usize).collect::<Shape>().checked()
}
