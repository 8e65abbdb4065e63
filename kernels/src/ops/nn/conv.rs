//! Convolutions.

use opweave_macros::Named;

use super::fused_activation::Activation;
use super::pool::kernel_sizes;
use crate::primitives::{
    AutoPad, Tap, Window, WindowAttributes, concat, convolve, convolve_transposed, interpolate,
    overlap_add, per_axis,
};
use crate::record::Off;
use crate::record::prelude::*;
use crate::types::row_major;

/// What CausalConvWithState applies to its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "lowercase")]
pub(crate) enum CausalActivation {
    /// Nothing.
    None = 0,
    /// `x * sigmoid(x)`.
    Silu = 1,
    /// Another name for `silu`.
    Swish = 2,
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn conv(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode: false };
    convolve_and_shift(cx, &x, &w, b, kernel_shape, attributes, group)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn fused_conv(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    z: Option<Tensor>,
    #[attr] activation: Option<Activation>,
    #[attr(default = &[])] activation_params: &[f32],
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode: false };
    let mut y = convolve_and_shift(cx, &x, &w, b, kernel_shape, attributes, group)?;
    if let Some(z) = z {
        y = cx.map(y.expr() + z.broadcast_to(y.shape())?)?;
    }
    Activation::apply(cx, y, activation, activation_params)
}

fn convolve_and_shift(
    cx: &mut Context,
    x: &Tensor,
    w: &Tensor,
    bias: Option<Tensor>,
    kernel_shape: Option<&[i64]>,
    attributes: WindowAttributes,
    groups: usize,
) -> Result<Tensor> {
    let window = Window::new(x.shape(), kernel_of(x, w, kernel_shape)?, attributes)?;
    let y = convolve(cx, x, w, &window, groups)?;
    add_bias(cx, y, bias)
}

/// The spatial sizes of the weights `w`, which must have the rank of `x` and any `listed` sizes.
pub(crate) fn kernel_of<'w>(
    x: &Tensor,
    w: &'w Tensor,
    listed: Option<&[i64]>,
) -> Result<&'w [usize]> {
    ensure!(w.rank() > 2 && w.rank() == x.rank(), "cannot convolve {x:?} with {w:?}");
    let (kernel, listed) = (&w.shape()[2..], listed.unwrap_or_default());
    let agrees =
        listed.is_empty() || kernel.iter().map(|&size| size as i64).eq(listed.iter().copied());
    ensure!(agrees, "kernel_shape is {listed:?}, but the weights are {w:?}");
    Ok(kernel)
}

fn add_bias(cx: &mut Context, y: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    let Some(bias) = bias else { return Ok(y) };
    let filters = y.shape()[1];
    ensure!(bias.shape()[..] == [filters], "the bias {bias:?} does not fit {filters} filters");
    cx.map(y.expr() + bias.padded_rank(0, y.rank() - 2))
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
pub(crate) fn conv_transpose(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    b: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = &[])] output_padding: &[i64],
    #[attr(default = &[])] output_shape: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let kernel = kernel_of(&x, &w, kernel_shape)?;
    let attributes = WindowAttributes { auto_pad, strides, dilations, pads, ceil_mode: false };
    // Some exporters list the batch and the channels too.
    let output_shape =
        if output_shape.len() == x.rank() { &output_shape[2..] } else { output_shape };
    let window =
        Window::transposed(&x.shape()[2..], kernel, attributes, output_padding, output_shape)?;
    let y = convolve_transposed(cx, &x, &w, &window, group)?;
    add_bias(cx, y, b)
}

#[kernel(domain = "ai.onnx", op = "Col2Im", since = 18, types = [numbers, bool])]
fn col2im(
    cx: &mut Context,
    input: Tensor,
    image_shape: Host<Shape>,
    block_shape: Host<Vec<i64>>,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let block = kernel_sizes(&block_shape)?;
    let attributes = WindowAttributes { strides, dilations, pads, ..Default::default() };
    let window = Window::new(&Shape::join([&[1, 1], &image_shape]), &block, attributes)?;
    let (taps, count) = (block.elements(), window.output.elements());
    let (batch, channels) = match input.shape()[..] {
        [batch, rows, columns] if rows % taps == 0 && columns == count => (batch, rows / taps),
        _ => bail!("{input:?} does not hold {count} blocks of {block}"),
    };
    let patches = cx.reshape(&input, [batch, channels, taps, count])?.move_axis(2, 3)?;
    let patches =
        cx.reshape(&patches, Shape::join([&[batch, channels], &window.output, &block]))?;
    let image = overlap_add(cx, &[patches], &window)?;
    cx.map(image.expr().cast(input.dtype()))
}

#[kernel(domain = "ai.onnx", since = 19, types = [floats])]
fn deform_conv(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    offset: Tensor,
    b: Option<Tensor>,
    mask: Option<Tensor>,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(default = 1)] offset_group: usize,
    #[attr(default = &[])] pads: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let attributes = WindowAttributes { strides, dilations, pads, ..Default::default() };
    let window = Window::new(x.shape(), kernel_of(&x, &w, kernel_shape)?, attributes)?;
    let samples = deformed_patches(cx, &x, &offset, mask, &window, offset_group)?;

    // With the samples of each window in a row, the rest is a convolution along those rows.
    let (batch, channels, taps) = (x.shape()[0], x.shape()[1], window.kernel.elements());
    let rows = cx.reshape(&samples, [batch, window.output.elements(), taps, channels])?;
    let rows = rows.move_axis(3, 1)?;
    let w = cx.reshape(&w, [w.shape()[0], w.shape()[1], 1, taps])?;
    let y = convolve_and_shift(cx, &rows, &w, b, None, WindowAttributes::default(), group)?;
    cx.reshape(&y, Shape::join([&y.shape()[..2], &window.output]))
}

/// What each tap reads once it has moved: `[batch, output..., kernel..., groups, members]`.
fn deformed_patches(
    cx: &mut Context,
    x: &Tensor,
    offset: &Tensor,
    mask: Option<Tensor>,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (batch, channels, rank) = (x.shape()[0], x.shape()[1], window.rank());
    let divides = groups > 0 && channels.is_multiple_of(groups);
    ensure!(divides, "the channels of {x:?} do not form {groups} offset groups");
    let members = channels / groups;
    let x = cx.reshape(x, Shape::join([&[batch, groups, members], &window.input]))?;

    // Gives the `count` values of each tap as `[batch, output..., kernel..., groups, count]`.
    let mut per_tap = |values: &Tensor, count: usize| {
        let rows = Shape::from([groups, window.kernel.elements(), count]).elements();
        let expected = Shape::join([&[batch, rows], &window.output]);
        ensure!(*values.shape() == expected, "expected shape {expected}, found {values:?}");
        let split = Shape::join([&[batch], &window.output, &[groups], &window.kernel, &[count]]);
        cx.reshape(&values.move_axis(1, -1)?, split)?.move_axis(1 + rank as i64, -2)
    };
    let offset = per_tap(offset, rank)?;
    let mask = mask.map(|mask| per_tap(&mask, 1)).transpose()?;

    let domain = Shape::join([&[batch], &window.output, &window.kernel, &[groups, members]]);
    let coordinate = |axis| Expr::coordinate(&domain, axis);
    let last = domain.rank() - 1;
    let mut axes = Vec::from([0, last - 1, last].map(|axis| Tap::exactly(coordinate(axis))));
    for axis in 0..rank {
        let place = coordinate(1 + axis) * window.strides[axis]
            + coordinate(1 + rank + axis) * window.dilations[axis]
            - window.pads_before[axis];
        let shift = offset.narrow(last, axis, 1)?.expr().widened();
        let taps = Tap::linear(&(place.cast(shift.dtype()) + shift));
        axes.push(taps.into_iter().map(|tap| tap.zero_outside(window.input[axis])).collect());
    }
    let mut samples = interpolate(&x, &axes, x.dtype().widened());
    if let Some(mask) = mask {
        samples = samples * mask.expr().widened();
    }
    cx.map_in_order(&samples.cast(x.dtype()), &row_major(domain.rank()))
}

#[kernel(domain = "ai.onnx", since = 27, types = [floats])]
fn causal_conv_with_state(
    cx: &mut Context,
    input: Tensor,
    weight: Tensor,
    bias: Option<Tensor>,
    past_state: Option<Tensor>,
    #[attr(default = CausalActivation::None)] activation: CausalActivation,
    #[attr(default = 1)] dilation: i64,
) -> Result<(Tensor, Tensor)> {
    let (&[batch, channels, length], &[_, 1, taps @ (1..)]) =
        (&input.shape()[..], &weight.shape()[..])
    else {
        bail!("cannot convolve each channel of {input:?} with {weight:?}")
    };
    ensure!(
        weight.shape()[0] == channels,
        "{weight:?} has no filter for each of {channels} channels"
    );
    let activation = match activation {
        CausalActivation::None => None,
        CausalActivation::Silu | CausalActivation::Swish => Some(Activation::Swish),
    };
    let dilations = &[dilation];
    let history = (taps - 1).saturating_mul(per_axis("dilation", dilations, 1, 1)?[0]);
    let state = Shape::from([batch, channels, history]);
    let past = past_state.map_or_else(|| Tensor::full(&state, input.dtype(), 0), Ok)?;
    ensure!(*past.shape() == state, "the past state is {past:?}, not of shape {state}");

    let signal = concat(cx, &[past, input.clone()], 2)?;
    let present = signal.narrow(2, length, history)?;
    if input.shape().elements() == 0 {
        return Ok((input, present));
    }
    let attributes = WindowAttributes { dilations, ..Default::default() };
    let y = convolve_and_shift(cx, &signal, &weight, bias, None, attributes, channels)?;
    Ok((Activation::apply(cx, y, activation, &[])?, present))
}

#[kernel(domain = "com.microsoft", op = "CausalConvWithState", since = 1, types = [floats], note = "one dimension; none of the modes for CUDA alone")]
fn contrib_causal_conv_with_state(
    cx: &mut Context,
    input: Tensor,
    weight: Tensor,
    bias: Option<Tensor>,
    past_state: Option<Tensor>,
    #[attr(default = CausalActivation::None)] activation: CausalActivation,
    #[attr(default = 1)] dilation: i64,
    #[attr(default = 1)] ndim: i64,
    #[attr(default = false)] channels_last: bool,
    #[attr(default = -1)] state_channels_last: i64,
    #[attr] _state_window: Off,
    #[attr] _state_update_capacity: Off,
    #[attr] _state_length: Off,
    #[attr] _input_channel_offset: Off,
    #[attr] _input_channels: Off,
) -> Result<(Tensor, Tensor)> {
    ensure!(ndim == 1, Unsupported, "only one dimension is supported, not {ndim}");
    let is_alike = state_channels_last < 0 || (state_channels_last == 1) == channels_last;
    ensure!(is_alike, Unsupported, "a state that lies unlike the input is not supported");
    if !channels_last {
        return causal_conv_with_state(cx, input, weight, bias, past_state, activation, dilation);
    }
    let mut channels_first = |x: &Tensor| {
        ensure!(x.rank() >= 3, "expected [batch, length, channels...], found {x:?}");
        let channels = x.shape()[2..].iter().product();
        cx.reshape(x, [x.shape()[0], x.shape()[1], channels])?.move_axis(2, 1)
    };
    let (x, past) = (channels_first(&input)?, past_state.as_ref().map(channels_first).transpose()?);
    let (y, present) = causal_conv_with_state(cx, x, weight, bias, past, activation, dilation)?;
    let mut restore =
        |x: Tensor| cx.reshape(&x.move_axis(1, 2)?, input.shape().with(1, x.shape()[2]));
    Ok((restore(y)?, restore(present)?))
}
