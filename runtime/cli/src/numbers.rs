//! The elements of any numeric tensor, exactly.

use std::fmt;
use std::ops::Range;

use anyhow::Result;
use opweave::{DataType, Element, Tensor};
use serde::{Serialize, Serializer};

/// One element. Booleans count as integers.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// With the precision of the type that it was read from.
    Float(f64, Precision),
    Integer(i128),
}

/// How many digits a float has to show.
#[derive(Clone, Copy, Debug)]
pub enum Precision {
    /// Of `float32` and all narrower types.
    Single,
    Double,
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Float(a, _), Self::Float(b, _)) => a == b,
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Float(float, _), Self::Integer(integer))
            | (Self::Integer(integer), Self::Float(float, _)) => {
                float.fract() == 0.0 && float as i128 == integer
            }
        }
    }
}

/// Where the shortest digits of a `float32` would be filled up with zeros, and so pass for another
/// integer. Above, it has an exponent.
const PADDED: Range<f64> = 16_777_216.0..1e16;

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Float(float, Precision::Single) if !PADDED.contains(&float.abs()) => {
                write!(f, "{:?}", float as f32)
            }
            Self::Float(float, _) => write!(f, "{float:?}"),
            Self::Integer(integer) => write!(f, "{integer}"),
        }
    }
}

/// JSON has no infinity and no NaN, so they are strings that Python's `float` and JavaScript's
/// `Number` read.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Float(float, _) if float.is_nan() => serializer.serialize_str("NaN"),
            Self::Float(f64::INFINITY, _) => serializer.serialize_str("Infinity"),
            Self::Float(f64::NEG_INFINITY, _) => serializer.serialize_str("-Infinity"),
            Self::Float(float, Precision::Single) if !PADDED.contains(&float.abs()) => {
                serializer.serialize_f32(float as f32)
            }
            Self::Float(float, _) => serializer.serialize_f64(float),
            Self::Integer(integer) => serializer.serialize_i128(integer),
        }
    }
}

type Numbers = Box<dyn Iterator<Item = Number>>;

/// A host tensor's elements in order. A complex element gives two numbers.
pub fn numbers(tensor: &Tensor) -> Result<Numbers> {
    let parts = |dtype| Tensor::from_bytes(dtype, [tensor.len(), 2], tensor.as_bytes()?.to_vec());
    match tensor.dtype() {
        DataType::Complex64 => numbers(&parts(DataType::Float32)?),
        DataType::Complex128 => numbers(&parts(DataType::Float64)?),
        DataType::Float32 => read_as(tensor, |x: f32| Number::Float(x.into(), Precision::Single)),
        DataType::Float64 => read_as(tensor, |x| Number::Float(x, Precision::Double)),
        DataType::Uint64 => read_as(tensor, |x: u64| Number::Integer(x.into())),
        dtype if dtype.is_float() => read_as(tensor, |x| Number::Float(x, Precision::Single)),
        _ => read_as(tensor, |x: i64| Number::Integer(x.into())),
    }
}

fn read_as<T: Element + Copy + 'static>(tensor: &Tensor, wrap: fn(T) -> Number) -> Result<Numbers> {
    let elements = tensor.cast(T::DTYPE)?.as_slice::<T>()?.to_vec();
    Ok(Box::new(elements.into_iter().map(wrap)))
}
