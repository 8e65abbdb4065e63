//! Whether an output is the expected one.

use std::fmt::Display;

use anyhow::{Context, Result, bail, ensure};
use opweave::{DataType, Tensor, Value};
use serde::Deserialize;

use crate::numbers::{Number, numbers};

/// A float is right within `atol + rtol * |expected|`. All other types must be equal.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Tolerance {
    rtol: f64,
    atol: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { rtol: 1e-3, atol: 1e-5 }
    }
}

impl Tolerance {
    /// Allows a 16-bit float two units in the last place, since it is rounded at every step.
    fn for_type(self, dtype: DataType) -> Self {
        let epsilon = match dtype {
            DataType::Float16 => opweave::f16::EPSILON.to_f64(),
            DataType::Bfloat16 => opweave::bf16::EPSILON.to_f64(),
            _ => 0.0,
        };
        Self { rtol: self.rtol.max(2.0 * epsilon), ..self }
    }

    fn accepts(self, got: Number, expected: Number) -> bool {
        match (got, expected) {
            (Number::Float(got, _), Number::Float(expected, _)) if expected.is_nan() => {
                got.is_nan()
            }
            (Number::Float(got, _), Number::Float(expected, _)) if expected.is_finite() => {
                (got - expected).abs() <= self.atol + self.rtol * expected.abs()
            }
            _ => got == expected,
        }
    }
}

/// Fails with the way in which `got` differs from `expected`.
pub fn values(got: &Value, expected: &Value, tolerance: Tolerance) -> Result<()> {
    match (got, expected) {
        (Value::None, Value::None) => Ok(()),
        (Value::Tensor(got), Value::Tensor(expected)) => tensors(got, expected, tolerance),
        (Value::Sequence(got), Value::Sequence(expected)) if got.len() == expected.len() => {
            got.iter().zip(expected).enumerate().try_for_each(|(index, (got, expected))| {
                tensors(got, expected, tolerance).with_context(|| format!("tensor {index}"))
            })
        }
        (Value::Map(got), Value::Map(expected)) => {
            maps([got.keys(), got.values()], [expected.keys(), expected.values()], tolerance)
        }
        (Value::Maps(got), Value::Maps(expected)) => {
            maps([got.keys(), got.values()], [expected.keys(), expected.values()], tolerance)
        }
        (Value::Maps(got), Value::Sequence(none)) if none.is_empty() && got.values().is_empty() => {
            Ok(())
        }
        _ => bail!("got {}, expected {}", describe(got), describe(expected)),
    }
}

/// Both ZipMap and the reader of `.pb` files sort the keys.
fn maps(got: [&Tensor; 2], expected: [&Tensor; 2], tolerance: Tolerance) -> Result<()> {
    tensors(got[0], expected[0], tolerance).context("the keys")?;
    tensors(got[1], expected[1], tolerance).context("the values")
}

fn describe(value: &Value) -> String {
    match value {
        Value::Tensor(_) => "a tensor".to_owned(),
        Value::Sequence(tensors) => format!("a sequence of {}", tensors.len()),
        Value::Map(_) => "a map".to_owned(),
        Value::Maps(_) => "a sequence of maps".to_owned(),
        _ => "no value".to_owned(),
    }
}

fn tensors(got: &Tensor, expected: &Tensor, tolerance: Tolerance) -> Result<()> {
    let (dtype, shape) = (expected.dtype(), expected.shape());
    ensure!(
        got.dtype() == dtype && got.shape() == shape,
        "got {}{:?}, expected {dtype}{shape:?}",
        got.dtype(),
        got.shape(),
    );
    if dtype == DataType::String {
        return elements(got.as_strings()?.iter().zip(expected.as_strings()?), |a, b| a == b);
    }
    if got.as_bytes()? == expected.as_bytes()? {
        return Ok(());
    }
    let tolerance = tolerance.for_type(dtype);
    elements(numbers(got)?.zip(numbers(expected)?), |a, b| tolerance.accepts(a, b))
}

fn elements<T: Copy + Display>(
    pairs: impl Iterator<Item = (T, T)>,
    agree: impl Fn(T, T) -> bool,
) -> Result<()> {
    let mut wrong = pairs.enumerate().filter(|&(_, (got, expected))| !agree(got, expected));
    match wrong.next() {
        None => Ok(()),
        Some((index, (got, expected))) => match wrong.count() {
            0 => bail!("element {index} is {got}, expected {expected}"),
            more => bail!("element {index} is {got}, expected {expected}, and {more} more differ"),
        },
    }
}

#[cfg(test)]
mod tests {
    use opweave::{Element, f16};

    use super::*;

    fn tensor<T: Element>(elements: &[T]) -> Tensor {
        Tensor::from_slice([elements.len()], elements).unwrap()
    }

    fn difference(got: impl Into<Value>, expected: impl Into<Value>) -> Option<String> {
        let result = values(&got.into(), &expected.into(), Tolerance::default());
        result.err().map(|error| format!("{error:#}"))
    }

    #[test]
    fn floats_agree_within_the_tolerance() {
        let cases = [
            (1000.9, 1000.0, true),
            (1001.1, 1000.0, false),
            (9e-6, 0.0, true),
            (2e-5, 0.0, false),
            (-f32::NAN, f32::NAN, true),
            (f32::NAN, 1.0, false),
            (1.0, f32::NAN, false),
            (f32::INFINITY, f32::INFINITY, true),
            (f32::NEG_INFINITY, f32::INFINITY, false),
            (f32::MAX, f32::INFINITY, false),
        ];
        for (got, expected, agree) in cases {
            let difference = difference(tensor(&[got, -0.0]), tensor(&[expected, 0.0]));
            assert_eq!(difference.is_none(), agree, "{got} for {expected}");
        }
    }

    #[test]
    fn float16_may_be_two_units_off() {
        let above_one = |units| tensor(&[f16::from_bits(f16::ONE.to_bits() + units)]);
        assert_eq!(difference(above_one(2), above_one(0)), None);
        assert!(difference(above_one(3), above_one(0)).is_some());
    }

    #[test]
    fn integers_must_be_equal_in_all_64_bits() {
        assert_eq!(
            difference(tensor(&[0, u64::MAX - 1, 1]), tensor(&[0, u64::MAX, 2])).unwrap(),
            "element 1 is 18446744073709551614, expected 18446744073709551615, and 1 more differ",
        );
    }

    #[test]
    fn types_shapes_and_lengths_must_be_equal() {
        let one = || tensor(&[1i32]);
        assert_eq!(difference(one(), tensor(&[1u32])).unwrap(), "got int32[1], expected uint32[1]");
        assert_eq!(difference(one(), tensor(&[1, 1])).unwrap(), "got int32[1], expected int32[2]");
        assert_eq!(difference(Value::None, one()).unwrap(), "got no value, expected a tensor");
        assert_eq!(
            difference(Value::Sequence(vec![one()]), Value::Sequence(vec![one(), one()])).unwrap(),
            "got a sequence of 1, expected a sequence of 2",
        );
    }
}
