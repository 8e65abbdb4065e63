//! What each [`Op`] means. The shaders follow the same rules.

use super::{Op, Scalar};
use crate::types::{DataType, Result, bail};

/// Applies `op` to operands whose types it accepts, giving a value of `dtype`.
///
/// Casts are not among them, since they also depend on the type of their operand.
pub(crate) fn apply(op: Op, dtype: DataType, [a, b, c]: [&Scalar; 3]) -> Result<Scalar> {
    let value = match (op, a, b) {
        (Op::Narrow | Op::Observe, ..) => return Ok(a.clone()),
        (Op::Select, ..) => return Ok(if a.to_bool() { b } else { c }.clone()),
        (Op::Equal, ..) => return Ok((a == b).into()),
        (Op::Less, ..) => return Ok((a < b).into()),
        (Op::LessEqual, ..) => return Ok((a <= b).into()),
        (Op::IsNan, ..) => return Ok(a.to_f64().is_nan().into()),
        (Op::Not, &Scalar::Bool(a), _) => return Ok((!a).into()),
        (Op::Add, Scalar::Text(a), Scalar::Text(b)) => return Ok(format!("{a}{b}").into()),
        (_, &Scalar::Float(a), _) => Scalar::Float(float(op, a, b.to_f64())?),
        _ => Scalar::Signed(integer(op, widen(a), widen(b))? as i64),
    };
    value.cast(dtype.widened())
}

fn widen(value: &Scalar) -> i128 {
    match *value {
        Scalar::Unsigned(value) => value.into(),
        _ => value.to_i64().into(),
    }
}

fn float(op: Op, a: f64, b: f64) -> Result<f64> {
    Ok(match op {
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Round => a.round_ties_even(),
        Op::Sqrt => a.sqrt(),
        Op::Exp => a.exp(),
        Op::Expm1 => a.exp_m1(),
        Op::Log => a.ln(),
        Op::Log1p => a.ln_1p(),
        Op::Sin => a.sin(),
        Op::Cos => a.cos(),
        Op::Asin => a.asin(),
        Op::Acos => a.acos(),
        Op::Atan => a.atan(),
        Op::Tanh => a.tanh(),
        Op::Erf => libm::erf(a),
        Op::Erfc => libm::erfc(a),
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::Pow => a.powf(b),
        Op::Min | Op::Max if a.is_nan() || b.is_nan() => f64::NAN,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        _ => bail!("{op:?} takes no floats"),
    })
}

/// The caller wraps the result to the operands' type.
fn integer(op: Op, a: i128, b: i128) -> Result<i128> {
    Ok(match op {
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Not => !a,
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Div => a.checked_div(b).unwrap_or(0),
        Op::Rem => a.checked_rem(b).unwrap_or(0),
        Op::Pow => power(a, b),
        Op::LongRoot => (a << 64 | b).cast_unsigned().isqrt().cast_signed(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << shift(b),
        Op::Shr => a >> shift(b),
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
