//! Real Fourier transforms and complex products, as exports before opset 17 have them.

use crate::ops::math::signal::dft;
use crate::record::Off;
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn rfft(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = 1)] signal_ndim: usize,
    #[attr(default = true)] onesided: bool,
    #[attr] _normalized: Off,
) -> Result<Tensor> {
    let signal = x.unsqueeze(&[-1])?;
    check_form(&signal, signal_ndim, onesided)?;
    let spectrum = dft(cx, signal, None, None, false, true)?;
    along_outer_axes(cx, spectrum, signal_ndim, false)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn irfft(
    cx: &mut Context,
    x: Tensor,
    #[attr] signal_ndim: usize,
    #[attr(default = true)] onesided: bool,
    #[attr] _normalized: Off,
) -> Result<Tensor> {
    check_form(&x, signal_ndim, onesided)?;
    let last = x.rank() - 1;
    let spectrum = along_outer_axes(cx, x, signal_ndim, true)?;
    dft(cx, spectrum, None, None, true, true)?.pick(last, 0)
}

fn check_form(signal: &Tensor, axes: usize, onesided: bool) -> Result<()> {
    ensure!(onesided, Unsupported, "only a one-sided transform is supported");
    ensure!((1..signal.rank()).contains(&axes), "signal_ndim is {axes}, which the input has not");
    Ok(())
}

/// Transforms a complex signal along each of its `axes` but the innermost.
fn along_outer_axes(cx: &mut Context, x: Tensor, axes: usize, inverse: bool) -> Result<Tensor> {
    (1..axes as i64)
        .try_fold(x, |x, outer| dft(cx, x, None, Some(Host(-2 - outer)), inverse, false))
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn complex_mul(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let ([a, b], [c, d]) = (parts(&a)?, parts(&b)?);
    cx.map(Expr::coordinate(&[2], 0).eq(0).select(&a * &c - &b * &d, a * d + b * c))
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn complex_mul_conj(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let ([a, b], [c, d]) = (parts(&a)?, parts(&b)?);
    cx.map(Expr::coordinate(&[2], 0).eq(0).select(&a * &c + &b * &d, b * c - a * d))
}

/// The real and the imaginary parts, which keep the last axis.
fn parts(x: &Tensor) -> Result<[Expr; 2]> {
    ensure!(x.shape().last() == Some(&2), "{x:?} holds no pairs of real and imaginary parts");
    let part = |position| x.narrow(x.rank() - 1, position, 1).map(Expr::from);
    Ok([part(0)?, part(1)?])
}
