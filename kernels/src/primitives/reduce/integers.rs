//! Reductions of integers whose steps exceed 64 bits, though their results do not.
//!
//! Terms are cut into digits of 32 bits. Each digit is summed in 64 bits, which hold its carries.

use super::axes::{Reduction, reduce};
use crate::host::{Op, Scalar};
use crate::record::prelude::*;

const DIGIT_BITS: i32 = 32;
const DIGIT_MASK: i64 = (1 << DIGIT_BITS) - 1;

/// The sum of `x` over the axes that are `marked`, divided by `count` and truncated, in 64 bits.
pub(super) fn integer_mean(
    cx: &mut Context,
    x: &Expr,
    marked: &[bool],
    count: usize,
) -> Result<Expr> {
    let dtype = x.dtype().widest_integer();
    if x.dtype() != dtype {
        return Ok(reduce(cx, x.cast(dtype), marked, Reduction::Sum)?.expr() / count);
    }
    // Long division, which rounds down.
    let LongSum { high, low } = LongSum::of(cx, x, marked)?;
    let upper = high.lt(0).select(&high - (count - 1), &high) / count;
    let rest = ((&high - &upper * count) << DIGIT_BITS | low).cast(DataType::Uint64);
    let lower = &rest / count;
    let floor = (upper << DIGIT_BITS) + lower.cast(DataType::Int64);
    Ok((high.lt(0) & (lower * count).lt(rest)).select(&floor + 1, &floor).cast(dtype))
}

/// The root of the sum of squares, rounded down, or the highest value of the type if that is less.
pub(crate) fn integer_l2(cx: &mut Context, x: &Expr, marked: &[bool]) -> Result<Expr> {
    let size = x.cast(x.dtype().widest_integer()).abs().cast(DataType::Uint64);
    let [high, low] = digits(&size);
    let [carry, first] = digits(&low.square());
    let terms = if x.dtype().bits() == Some(64) {
        let (mixed, top) = (digits(&(&high * &low)), digits(&high.square()));
        vec![first, carry + &mixed[1] * 2, &mixed[0] * 2 + &top[1], top[0].clone()]
    } else {
        vec![first, carry]
    };

    let zero = Expr::literal(0, DataType::Uint64);
    let (mut sum, mut carry) = ([(); 4].map(|()| zero.clone()), zero);
    for (place, digit) in sum.iter_mut().enumerate() {
        if let Some(term) = terms.get(place) {
            carry = carry + reduce(cx, term, marked, Reduction::Sum)?;
        }
        [carry, *digit] = digits(&carry);
    }
    let half = |place: usize| &sum[place + 1] << DIGIT_BITS | &sum[place];
    let root = half(2).binary(Op::LongRoot, half(0));
    let highest = Expr::literal(Scalar::highest(x.dtype()), DataType::Uint64);
    Ok(carry.eq(0).select(root.min(&highest), highest).cast(x.dtype()))
}

/// The logarithm of the sum, truncated. For a sum below 1 it is the lowest value of the type.
pub(crate) fn integer_log_sum(cx: &mut Context, x: &Expr, marked: &[bool]) -> Result<Expr> {
    let sum = LongSum::of(cx, x, marked)?;
    let lowest = Expr::literal(Scalar::lowest(x.dtype()), x.dtype());
    Ok(sum.is_below(0, 1).select(lowest, sum.floor_ln(1.0)?.cast(x.dtype())))
}

/// The logarithm of the sum of exponentials, truncated, or the highest value if that is less.
pub(crate) fn integer_log_sum_exp(cx: &mut Context, x: &Expr, marked: &[bool]) -> Result<Expr> {
    /// The exponentials are summed as multiples of one over this, the precision of a `float64`.
    const ONE: i64 = 1 << 52;
    /// An element this far below the largest adds nothing.
    const NEGLIGIBLE: u32 = 37;

    let weight = |distance| (ONE as f64 * (-f64::from(distance)).exp()) as i64;
    let weights: Vec<i64> = (0..=NEGLIGIBLE).map(weight).collect();
    let weights = Tensor::from_slice([weights.len()], &weights)?;

    let peak = reduce(cx, x, marked, Reduction::Max)?.expr();
    let distance = peak.cast(DataType::Uint64) - x.cast(DataType::Uint64);
    let sum = LongSum::of(cx, &weights.at(&[distance]), marked)?;
    let floor = &peak + sum.floor_ln(ONE as f64)?.cast(x.dtype());
    let is_whole = sum.is_below(ONE >> DIGIT_BITS, 1);
    let truncated = (floor.lt(0) & !is_whole).select(&floor + 1, &floor);
    Ok(floor.lt(peak).select(Expr::literal(Scalar::highest(x.dtype()), x.dtype()), truncated))
}

/// The high and the low digit of 64-bit integers. The high one has their sign.
fn digits(x: &Expr) -> [Expr; 2] {
    [x >> DIGIT_BITS, x & DIGIT_MASK]
}

/// The exact sum `high · 2³² + low`. Both are `int64`, and `low` is one digit.
struct LongSum {
    high: Expr,
    low: Expr,
}

impl LongSum {
    fn of(cx: &mut Context, x: &Expr, marked: &[bool]) -> Result<Self> {
        let [high, low] = digits(&x.cast(x.dtype().widest_integer()));
        let high = reduce(cx, high.cast(DataType::Int64), marked, Reduction::Sum)?;
        let low = reduce(cx, low.cast(DataType::Uint64), marked, Reduction::Sum)?;
        let [carry, low] = digits(&low.expr()).map(|digit| digit.cast(DataType::Int64));
        Ok(Self { high: carry + high, low })
    }

    fn is_below(&self, high: impl Into<Expr>, low: impl Into<Expr>) -> Expr {
        let high = high.into();
        self.high.lt(&high) | (self.high.eq(high) & self.low.lt(low))
    }

    /// `ln(self / one)` rounded down, as `int32`, and at least 0.
    ///
    /// An estimate finds the nearest power of `e`, and a table tells on which side of it the sum is.
    fn floor_ln(&self, one: f64) -> Result<Expr> {
        /// A sum has fewer than 95 bits.
        const POWERS: u32 = 66;

        let powers = (0..POWERS).map(|exponent| (one * f64::from(exponent).exp()).ceil() as i128);
        let (highs, lows): (Vec<i64>, Vec<i64>) =
            powers.map(|power| ((power >> DIGIT_BITS) as i64, power as i64 & DIGIT_MASK)).unzip();
        let [high, low] = [&self.high, &self.low].map(|digit| digit.cast(DataType::Float32));
        let estimate = ((high * 2_f64.powi(DIGIT_BITS) + low) * one.recip()).max(1).ln();
        let nearest = estimate.round().cast(DataType::Int32).min(POWERS as usize - 1);
        let look_up = |table: &[i64]| {
            Tensor::from_slice([table.len()], table)
                .map(|table| table.at(std::slice::from_ref(&nearest)))
        };
        let falls_short = self.is_below(look_up(&highs)?, look_up(&lows)?);
        Ok(falls_short.select(&nearest - 1, &nearest).max(0))
    }
}
