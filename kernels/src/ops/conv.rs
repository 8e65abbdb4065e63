//! Convolutions.

use crate::prelude::*;
use crate::primitives::{AutoPad, Window, WindowAttributes, convolve};

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn conv(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] _kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    ensure!(w.rank() > 2 && w.rank() == x.rank(), "cannot convolve {x:?} with {w:?}");
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode: false };
    let window = Window::new(x.shape(), &w.shape()[2..], attributes)?;
    let y = convolve(cx, &x, &w, &window, group)?;
    let Some(b) = b else { return Ok(y) };
    ensure!(b.shape()[..] == w.shape()[..1], "the bias {b:?} does not fit the weights {w:?}");
    cx.map(y.expr() + b.padded_rank(0, window.rank()))
}
