//! What each [`Op`] means. The shaders follow the same rules.

use super::Op;
use super::lanes::{self, Lane, from_float, to_float, update};
use crate::types::{DataType, Kind, Result, bail};

/// Replaces each of `a` by the result of `op` on it and on its partner in `b`, all of `dtype`.
///
/// Casts, and the operations that only pick among their operands, are the evaluator's.
pub(crate) fn apply(op: Op, dtype: DataType, a: &mut [Lane], b: &[Lane]) -> Result<()> {
    match dtype.kind() {
        Kind::Float => floats(op, a, b)?,
        Kind::Bool if op == Op::Not => update(a, |a| a ^ 1),
        kind => integers(op, kind == Kind::Signed, a, b)?,
    }
    if op.result(dtype) != DataType::Bool {
        lanes::fit(a, dtype.widened());
    }
    Ok(())
}

fn zip(a: &mut [Lane], b: &[Lane], function: impl Fn(Lane, Lane) -> Lane) {
    for (a, &b) in a.iter_mut().zip(b) {
        *a = function(*a, b);
    }
}

/// A function of floats, as one of lanes.
pub(super) fn on_floats(function: impl Fn(f64, f64) -> f64) -> impl Fn(Lane, Lane) -> Lane {
    move |a, b| from_float(function(to_float(a), to_float(b)))
}

pub(super) fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { a.min(b) }
}

pub(super) fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) }
}

fn floats(op: Op, a: &mut [Lane], b: &[Lane]) -> Result<()> {
    match op {
        Op::Add => zip(a, b, on_floats(|a, b| a + b)),
        Op::Sub => zip(a, b, on_floats(|a, b| a - b)),
        Op::Mul => zip(a, b, on_floats(|a, b| a * b)),
        Op::Div => zip(a, b, on_floats(|a, b| a / b)),
        Op::Rem => zip(a, b, on_floats(|a, b| a % b)),
        Op::Pow => zip(a, b, on_floats(f64::powf)),
        Op::Min => zip(a, b, on_floats(minimum)),
        Op::Max => zip(a, b, on_floats(maximum)),
        Op::Equal => zip(a, b, |a, b| (to_float(a) == to_float(b)).into()),
        Op::Less => zip(a, b, |a, b| (to_float(a) < to_float(b)).into()),
        Op::LessEqual => zip(a, b, |a, b| (to_float(a) <= to_float(b)).into()),
        Op::IsNan => update(a, |a| to_float(a).is_nan().into()),
        _ => {
            let function = float_function(op)?;
            update(a, |a| from_float(function(to_float(a))));
        }
    }
    Ok(())
}

fn float_function(op: Op) -> Result<fn(f64) -> f64> {
    Ok(match op {
        Op::Neg => std::ops::Neg::neg,
        Op::Abs => f64::abs,
        Op::Floor => f64::floor,
        Op::Ceil => f64::ceil,
        Op::Round => f64::round_ties_even,
        Op::Sqrt => f64::sqrt,
        Op::Exp => f64::exp,
        Op::Expm1 => f64::exp_m1,
        Op::Log => f64::ln,
        Op::Log1p => f64::ln_1p,
        Op::Sin => f64::sin,
        Op::Cos => f64::cos,
        Op::Asin => f64::asin,
        Op::Acos => f64::acos,
        Op::Atan => f64::atan,
        Op::Tanh => f64::tanh,
        Op::Erf => libm::erf,
        Op::Erfc => libm::erfc,
        _ => bail!("{op:?} takes no floats"),
    })
}

/// The caller wraps the results to the operands' type.
fn integers(op: Op, is_signed: bool, a: &mut [Lane], b: &[Lane]) -> Result<()> {
    match op {
        Op::Add => zip(a, b, Lane::wrapping_add),
        Op::Sub => zip(a, b, Lane::wrapping_sub),
        Op::Mul => zip(a, b, Lane::wrapping_mul),
        Op::And => zip(a, b, |a, b| a & b),
        Op::Or => zip(a, b, |a, b| a | b),
        Op::Xor => zip(a, b, |a, b| a ^ b),
        _ => {
            let function = integer_function(op)?;
            let widen = |lane: Lane| if is_signed { lane.into() } else { (lane as u64).into() };
            zip(a, b, |a, b| function(widen(a), widen(b)) as Lane);
        }
    }
    Ok(())
}

fn integer_function(op: Op) -> Result<fn(i128, i128) -> i128> {
    Ok(match op {
        Op::Neg => |a, _| -a,
        Op::Abs => |a, _| a.abs(),
        Op::Not => |a, _| !a,
        Op::Div => |a, b| a.checked_div(b).unwrap_or(0),
        Op::Rem => |a, b| a.checked_rem(b).unwrap_or(0),
        Op::Pow => power,
        Op::LongRoot => |a, b| (a << 64 | b).cast_unsigned().isqrt().cast_signed(),
        Op::Min => i128::min,
        Op::Max => i128::max,
        Op::Shl => |a, b| a << shift(b),
        Op::Shr => |a, b| a >> shift(b),
        Op::Equal => |a, b| (a == b).into(),
        Op::Less => |a, b| (a < b).into(),
        Op::LessEqual => |a, b| (a <= b).into(),
        _ => bail!("{op:?} takes no integers"),
    })
}

/// A negative amount, or one past the type's width, shifts every bit out.
fn shift(amount: i128) -> u32 {
    u32::try_from(amount).map_or(64, |amount| amount.min(64))
}

fn power(mut base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let (mut result, mut exponent) = (1_i128, exponent.unsigned_abs());
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent >>= 1;
    }
    result
}
