//! Fourier transforms, and the windows and filters that go with them.
//!
//! A signal's last axis holds its real part, or its real and imaginary parts.

use std::f64::consts::TAU;

use crate::primitives::fourier_transform;
use crate::record::prelude::*;
use crate::types::row_major;

/// Below the rounding of any type, and large enough to survive a scaling of the spectrum.
const BRANCH_CUT_ANGLE: f64 = 1e-18;

#[kernel(domain = "ai.onnx", op = "DFT", since = 17, types = [floats], note = "the axis is an attribute")]
fn dft_17(
    cx: &mut Context,
    input: Tensor,
    dft_length: Option<Host<i64>>,
    #[attr(default = 1)] axis: i64,
    #[attr(default = false)] inverse: bool,
    #[attr(default = false)] onesided: bool,
) -> Result<Tensor> {
    dft(cx, input, dft_length, Some(Host(axis)), inverse, onesided)
}

#[kernel(domain = "ai.onnx", op = "DFT", since = 20, types = [floats])]
pub(crate) fn dft(
    cx: &mut Context,
    input: Tensor,
    dft_length: Option<Host<i64>>,
    axis: Option<Host<i64>>,
    #[attr(default = false)] inverse: bool,
    #[attr(default = false)] onesided: bool,
) -> Result<Tensor> {
    let axis = input.shape().axis(axis.map_or(-2, |axis| *axis))?;
    let is_signal = axis + 1 < input.rank() && matches!(input.shape().last(), Some(1 | 2));
    ensure!(is_signal, "{input:?} is no real or complex signal along axis {axis}");
    let (given, is_mirrored) = (input.shape()[axis], inverse && onesided);
    let length = match dft_length {
        Some(length) => positive("dft_length", *length)?,
        None if is_mirrored => 2 * given.saturating_sub(1),
        None => given,
    };

    let signal = input.move_axis(axis as i64, -2)?;
    let time_axis = signal.rank() - 2;
    let signal = match is_mirrored {
        true => whole_spectrum(&signal, length),
        false if length <= given => signal.narrow(time_axis, 0, length)?.expr(),
        false => {
            let coordinates = Expr::coordinates(&signal.shape().with(time_axis, length));
            coordinates[time_axis].lt(given).select(signal.at(&coordinates), 0)
        }
    };
    let mut y = transform(cx, signal, inverse, onesided)?.expr();
    if inverse {
        y = y / length;
    }
    cx.map(y.cast(input.dtype()))?.move_axis(-2, axis as i64)
}

/// The spectrum of a real signal of `length`, from its lower `half`.
fn whole_spectrum(half: &Tensor, length: usize) -> Expr {
    let axis = half.rank() - 2;
    let mut coordinates = Expr::coordinates(&half.shape().with(axis, length));
    let mirrored = Expr::from(length) - &coordinates[axis];
    let is_conjugate = mirrored.lt(&coordinates[axis]) & coordinates[axis + 1].eq(1);
    coordinates[axis] = mirrored.min(&coordinates[axis]);
    let value = coordinates[axis].lt(half.shape()[axis]).select(half.at(&coordinates), 0);
    is_conjugate.select(-&value, value)
}

/// Transforms `[..., length, parts]` without scaling. Narrow floats give `float32`.
///
/// If `onesided`, it keeps the lower half of a spectrum, or the real part of an `inverse`.
fn transform(cx: &mut Context, signal: Expr, inverse: bool, onesided: bool) -> Result<Tensor> {
    signal.check()?;
    let (shape, axis) = (signal.shape().clone(), signal.shape().rank() - 2);
    let (length, parts) = (shape[axis], shape[axis + 1]);
    let y = if shape.elements() == 0 {
        Tensor::empty(shape.with(axis + 1, 2), signal.dtype().widened())?
    } else {
        let signal = match signal.widened().as_tensor() {
            Some(signal) => signal.clone(),
            None => cx.map_in_order(&signal.widened(), &row_major(shape.rank()))?,
        };
        let rows = cx.reshape(&signal, [shape.elements() / (length * parts), length, parts])?;
        let y = fourier_transform(cx, &rows, inverse)?;
        cx.reshape(&y, shape.with(axis + 1, 2))?
    };
    match (onesided, inverse) {
        (false, _) => Ok(y),
        (true, false) => y.narrow(axis, 0, length.min(length / 2 + 1)),
        (true, true) => y.narrow(axis + 1, 0, 1),
    }
}

#[kernel(domain = "ai.onnx", op = "STFT", since = 17, types = [floats])]
fn stft(
    cx: &mut Context,
    signal: Tensor,
    frame_step: Host<i64>,
    window: Option<Tensor>,
    frame_length: Option<Host<i64>>,
    #[attr(default = true)] onesided: bool,
) -> Result<Tensor> {
    // PyTorch exports a real signal without its last axis.
    let signal = signal.padded_rank(0, usize::from(signal.rank() == 2));
    let [batch, samples, parts @ (1 | 2)] = signal.shape()[..] else {
        bail!("{signal:?} is no batch of real or complex signals")
    };
    let step = positive("frame_step", *frame_step)?;
    let length = match (frame_length, &window) {
        (Some(length), _) => positive("frame_length", *length)?,
        (None, Some(window)) => window.shape().elements(),
        (None, None) => samples,
    };
    ensure!(length <= samples, "a frame of {length} exceeds the signal {signal:?}");

    let shape = Shape::from([batch, (samples - length) / step + 1, length, parts]).checked()?;
    let [item, frame, time, part] = [0, 1, 2, 3].map(|axis| Expr::coordinate(&shape, axis));
    let mut frames = signal.at(&[item, frame * step + time, part]).widened();
    if let Some(window) = window {
        ensure!(window.shape()[..] == [length], "{window:?} is no window for frames of {length}");
        frames = frames * window.padded_rank(0, 1).expr().widened();
    }
    let spectra = transform(cx, frames, false, onesided)?;
    let y = if parts == 1 { above_branch_cut(&spectra, length)? } else { spectra.expr() };
    Ok(cx.map(y.cast(signal.dtype()))?.growing_with(signal.shape(), 1))
}

/// Gives the negative real bins of real frames of `length` the phase π, as NumPy and PyTorch do.
///
/// Their imaginary part is +0. ONNX has no `atan2`, and the one that PyTorch spells out takes +0 for
/// the lower side of the cut, which gives -π. So it becomes positive, by far less than rounding.
fn above_branch_cut(spectra: &Tensor, length: usize) -> Result<Expr> {
    let [bin, part] = [2, 3].map(|axis| Expr::coordinate(spectra.shape(), axis));
    let is_real_bin = bin.eq(0) | (Expr::from(length) - &bin).eq(&bin);
    let real = spectra.narrow(3, 0, 1)?.expr();
    let is_on_cut = is_real_bin & part.eq(1) & real.lt(0);
    Ok(is_on_cut.select(real * -BRANCH_CUT_ANGLE, spectra))
}

#[kernel(domain = "ai.onnx", since = 17, note = "made on the host")]
fn hann_window(
    cx: &mut Context,
    size: Host<i64>,
    #[attr(default = DataType::Float32)] output_datatype: DataType,
    #[attr(default = true)] periodic: bool,
) -> Result<Tensor> {
    cosine_window(cx, *size, periodic, output_datatype, [0.5, 0.5, 0.0])
}

#[kernel(domain = "ai.onnx", op = "HammingWindow", since = 17, note = "made on the host")]
fn hamming_window_17(
    cx: &mut Context,
    size: Host<i64>,
    #[attr(default = DataType::Float32)] output_datatype: DataType,
    #[attr(default = true)] periodic: bool,
) -> Result<Tensor> {
    cosine_window(cx, *size, periodic, output_datatype, [25.0 / 46.0, 21.0 / 46.0, 0.0])
}

#[kernel(domain = "ai.onnx", since = 29, note = "made on the host")]
fn hamming_window(
    cx: &mut Context,
    size: Host<i64>,
    #[attr(default = 0.54)] alpha: f32,
    #[attr(default = 0.46)] beta: f32,
    #[attr(default = DataType::Float32)] output_datatype: DataType,
    #[attr(default = true)] periodic: bool,
) -> Result<Tensor> {
    cosine_window(cx, *size, periodic, output_datatype, [alpha.into(), beta.into(), 0.0])
}

#[kernel(domain = "ai.onnx", since = 17, note = "made on the host")]
fn blackman_window(
    cx: &mut Context,
    size: Host<i64>,
    #[attr(default = DataType::Float32)] output_datatype: DataType,
    #[attr(default = true)] periodic: bool,
) -> Result<Tensor> {
    cosine_window(cx, *size, periodic, output_datatype, [0.42, 0.5, 0.08])
}

/// `a - b cos(x) + c cos(2x)` over one turn, which a `periodic` window ends a step short of.
fn cosine_window(
    cx: &mut Context,
    size: i64,
    periodic: bool,
    dtype: DataType,
    [a, b, c]: [f64; 3],
) -> Result<Tensor> {
    let size = if size == 0 { 0 } else { positive("size", size)? };
    let period = size as f64 - f64::from(!periodic);
    let value = |index: usize| {
        let angle = TAU * index as f64 / period;
        a - b * angle.cos() + c * (2.0 * angle).cos()
    };
    cx.host_tensor([size], numeric(dtype)?, (0..size).map(value))
}

#[kernel(domain = "ai.onnx", since = 17, note = "made on the host")]
fn mel_weight_matrix(
    cx: &mut Context,
    num_mel_bins: Host<i64>,
    dft_length: Host<i64>,
    sample_rate: Host<i64>,
    lower_edge_hertz: Host<f64>,
    upper_edge_hertz: Host<f64>,
    #[attr(default = DataType::Float32)] output_datatype: DataType,
) -> Result<Tensor> {
    let bands = positive("num_mel_bins", *num_mel_bins)?;
    let length = positive("dft_length", *dft_length)?;
    let rate = positive("sample_rate", *sample_rate)? as f64;
    let shape = Shape::from([length / 2 + 1, bands]).checked()?;

    // The mel scale is a multiple of this logarithm, and the factor cancels.
    let [low, high] = [*lower_edge_hertz, *upper_edge_hertz].map(|hertz| (hertz / 700.0).ln_1p());
    let edge = |number: usize| {
        let hertz = 700.0 * (low + number as f64 * (high - low) / (bands + 2) as f64).exp_m1();
        ((length + 1) as f64 * hertz / rate).floor()
    };
    let weight = |index: usize| {
        let (bin, band) = ((index / bands) as f64, index % bands);
        let [start, peak, end] = [band, band + 1, band + 2].map(edge);
        let foot = if bin < peak { start } else { end };
        if bin == peak { 1.0 } else { (1.0 - (bin - peak).abs() / (foot - peak).abs()).max(0.0) }
    };
    cx.host_tensor(&shape, numeric(output_datatype)?, (0..shape.elements()).map(weight))
}

fn positive(name: &str, value: i64) -> Result<usize> {
    let in_range = (1..=i32::MAX.into()).contains(&value);
    ensure!(in_range, "{name} is {value}, but should lie between 1 and {}", i32::MAX);
    Ok(value as usize)
}

fn numeric(dtype: DataType) -> Result<DataType> {
    ensure!(
        dtype.is_float() || dtype.is_integer(),
        "output_datatype {dtype} is no type of numbers"
    );
    Ok(dtype)
}
