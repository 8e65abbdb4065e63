//! The elements of any numeric tensor, exactly.

use std::fmt;

use anyhow::Result;
use opweave::{DataType, Element, Tensor};

/// One element. Booleans count as integers.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Float(f64),
    Integer(i128),
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Float(float), Self::Integer(integer))
            | (Self::Integer(integer), Self::Float(float)) => {
                float.fract() == 0.0 && float as i128 == integer
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            // A widened float32 would show digits that it never had.
            Self::Float(float) if f64::from(float as f32) == float => {
                write!(f, "{:?}", float as f32)
            }
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Integer(integer) => write!(f, "{integer}"),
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
        DataType::Float32 => read_as(tensor, |x: f32| Number::Float(x.into())),
        DataType::Uint64 => read_as(tensor, |x: u64| Number::Integer(x.into())),
        dtype if dtype.is_float() => read_as(tensor, Number::Float),
        _ => read_as(tensor, |x: i64| Number::Integer(x.into())),
    }
}

fn read_as<T: Element + Copy + 'static>(tensor: &Tensor, wrap: fn(T) -> Number) -> Result<Numbers> {
    let elements = tensor.cast(T::DTYPE)?.as_slice::<T>()?.to_vec();
    Ok(Box::new(elements.into_iter().map(wrap)))
}
