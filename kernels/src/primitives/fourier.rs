//! The discrete Fourier transform of any length, as matrix products.
//!
//! Every angle is reduced as an integer and looked up in a table made in `f64`, so the error does
//! not grow with the length.

use std::f64::consts::FRAC_PI_2;

use super::matmul;
use crate::record::prelude::*;
use crate::types::row_major;

/// Up to this length, one product with the whole matrix beats several stages.
const MAX_DIRECT: usize = 512;

/// Transforms each row of `x`, without scaling. The exponent is positive if `inverse`.
///
/// `x` is `[rows, length, 1 or 2]`, real or complex, and not empty. The result is complex.
pub(crate) fn fourier_transform(cx: &mut Context, x: &Tensor, inverse: bool) -> Result<Tensor> {
    let length = x.shape()[1];
    if length <= MAX_DIRECT {
        return directly(cx, x, inverse);
    }
    match (2..=length.isqrt()).rfind(|&factor| length.is_multiple_of(factor)) {
        Some(factor) => in_two_stages(cx, x, factor, inverse),
        None => as_convolution(cx, x, inverse),
    }
}

fn directly(cx: &mut Context, x: &Tensor, inverse: bool) -> Result<Tensor> {
    let [rows, length, parts] = [0, 1, 2].map(|axis| x.shape()[axis]);
    let domain = [length, parts, length, 2];
    let [time, part, frequency] = [0, 1, 2].map(|axis| Expr::coordinate(&domain, axis));
    let roots = roots_of_unity(cx, 0..length, length, inverse, x.dtype())?;
    let root = Complex::look_up(&roots, time * frequency % length);
    // An imaginary part meets the root times i.
    let is_real = part.eq(0);
    let entry = Complex {
        real: is_real.select(&root.real, -&root.imaginary),
        imaginary: is_real.select(&root.imaginary, &root.real),
    };
    let matrix = entry.store(cx)?;
    let matrix = cx.reshape(&matrix, [length * parts, length * 2])?;
    let x = cx.reshape(x, [rows, length * parts])?;
    let y = matmul(cx, &x, &matrix)?;
    cx.reshape(&y, [rows, length, 2])
}

/// Cooley and Tukey: transforms the columns of a `height` by `width` table, turns them, then its rows.
fn in_two_stages(cx: &mut Context, x: &Tensor, height: usize, inverse: bool) -> Result<Tensor> {
    let [rows, length, parts] = [0, 1, 2].map(|axis| x.shape()[axis]);
    let width = length / height;
    let columns = cx.reshape(x, [rows, height, width, parts])?.move_axis(1, 2)?;
    let columns = cx.reshape(&columns, [rows * width, height, parts])?;
    let columns = fourier_transform(cx, &columns, inverse)?;
    let table = cx.reshape(&columns, [rows, width, height, 2])?.move_axis(1, 2)?;

    let exponent = Expr::coordinate(table.shape(), 1) * Expr::coordinate(table.shape(), 2);
    let roots = roots_of_unity(cx, 0..length, length, inverse, x.dtype())?;
    let turned = Complex::of(&table)?.times(&Complex::look_up(&roots, exponent)).store(cx)?;
    let turned = cx.reshape(&turned, [rows * height, width, 2])?;
    let y = fourier_transform(cx, &turned, inverse)?;
    let y = cx.reshape(&y, [rows, height, width, 2])?.move_axis(1, 2)?;
    cx.reshape(&y, [rows, length, 2])
}

/// Bluestein, for a prime length: a convolution with a chirp, by transforms of a power of two.
fn as_convolution(cx: &mut Context, x: &Tensor, inverse: bool) -> Result<Tensor> {
    let length = x.shape()[1];
    ensure!(length < 1 << 28, OutOfMemory, "a signal of {length} is too long to transform");
    let padded = (2 * length - 1).next_power_of_two();
    let squares = (0..length as u64).map(|time| (time * time % (2 * length as u64)) as usize);
    let chirp = roots_of_unity(cx, squares, 2 * length, inverse, x.dtype())?;

    let chirped = Complex::of(x)?.times(&Complex::of(&chirp)?).store(cx)?;
    let coordinates = Expr::coordinates(&chirped.shape().with(1, padded));
    let time = &coordinates[1];
    let signal = cx.map(time.lt(length).select(chirped.at(&coordinates), 0))?;
    // Lags of `length` and more meet only zeros, so the clamped values there do no harm.
    let lag = Complex::look_up(&chirp, time.min(Expr::from(padded) - time));
    let filter = Complex { imaginary: -lag.imaginary, ..lag }.store(cx)?;

    let signal = Complex::of(&fourier_transform(cx, &signal, false)?)?;
    let filter = Complex::of(&fourier_transform(cx, &filter, false)?)?;
    let product = signal.times(&filter).store(cx)?;
    let convolved = fourier_transform(cx, &product, true)?.narrow(1, 0, length)?;
    let y = Complex::of(&convolved)?.times(&Complex::of(&chirp)?).store(cx)?;
    cx.map(y.expr() / padded)
}

/// `exp(∓2πi × exponent / order)` for each exponent, as `[exponents, 2]`.
fn roots_of_unity(
    cx: &mut Context,
    exponents: impl Iterator<Item = usize> + Clone,
    order: usize,
    inverse: bool,
    dtype: DataType,
) -> Result<Tensor> {
    let root = |exponent: usize| {
        // Whole quarter turns are exact, so that sums which should cancel do.
        let (quarters, order) = (4 * exponent as u64, order as u64);
        let (sin, cos) = ((quarters % order) as f64 / order as f64 * FRAC_PI_2).sin_cos();
        let turns = [[cos, sin], [-sin, cos], [-cos, -sin], [sin, -cos]];
        let [real, imaginary] = turns[(quarters / order % 4) as usize];
        [real, if inverse { imaginary } else { -imaginary }]
    };
    cx.host_tensor([exponents.clone().count(), 2], dtype, exponents.flat_map(root))
}

/// Complex numbers. Both parts have a last axis of size 1, along which they are stored.
struct Complex {
    real: Expr,
    imaginary: Expr,
}

impl Complex {
    /// The numbers whose one or two parts lie along the last axis of `x`.
    fn of(x: &Tensor) -> Result<Self> {
        let last = x.rank() - 1;
        let part = |part| x.narrow(last, part, 1).map(Expr::from);
        let imaginary = if x.shape()[last] == 1 { Expr::literal(0, x.dtype()) } else { part(1)? };
        Ok(Self { real: part(0)?, imaginary })
    }

    fn look_up(table: &Tensor, index: Expr) -> Self {
        let [real, imaginary] = [0, 1].map(|part| table.at(&[index.clone(), part.into()]));
        Self { real, imaginary }
    }

    fn times(&self, other: &Self) -> Self {
        Self {
            real: &self.real * &other.real - &self.imaginary * &other.imaginary,
            imaginary: &self.real * &other.imaginary + &self.imaginary * &other.real,
        }
    }

    fn store(self, cx: &mut Context) -> Result<Tensor> {
        let parts = Expr::coordinate(&[2], 0).eq(0).select(self.real, self.imaginary);
        cx.map_in_order(&parts, &row_major(parts.shape().rank()))
    }
}
