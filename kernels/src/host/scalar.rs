//! One element of any type.

use std::fmt;
use std::sync::Arc;

use super::minifloat::{self, Format};
use crate::types::{DataType, Kind, Result, error};

/// One element, in the widest Rust type of its kind.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Scalar {
    /// Of any floating-point type.
    Float(f64),
    /// Of any signed integer type.
    Signed(i64),
    /// Of any unsigned integer type.
    Unsigned(u64),
    /// A `bool`.
    Bool(bool),
    /// A string.
    Text(Arc<str>),
}

impl Scalar {
    /// The nearest `f64`. Text is NaN.
    pub fn to_f64(&self) -> f64 {
        match *self {
            Self::Float(value) => value,
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Bool(value) => value.into(),
            Self::Text(_) => f64::NAN,
        }
    }

    /// The value as an integer: a float is truncated, and a large unsigned number wraps.
    pub fn to_i64(&self) -> i64 {
        match *self {
            Self::Float(value) => value as i64,
            Self::Signed(value) => value,
            Self::Unsigned(value) => value as i64,
            Self::Bool(value) => value.into(),
            Self::Text(_) => 0,
        }
    }

    /// Whether the value is other than zero.
    pub fn to_bool(&self) -> bool {
        self.to_f64() != 0.0
    }

    /// The lowest value of `dtype`: negative infinity for floats.
    pub(crate) fn lowest(dtype: DataType) -> Self {
        match dtype.kind() {
            Kind::Float => Self::Float(f64::NEG_INFINITY),
            Kind::Signed => Self::Signed(i64::MIN >> spare_bits(dtype)),
            _ => Self::from_bits(0, dtype),
        }
    }

    /// The highest value of `dtype`: infinity for floats.
    pub(crate) fn highest(dtype: DataType) -> Self {
        match dtype.kind() {
            Kind::Float => Self::Float(f64::INFINITY),
            Kind::Signed => Self::Signed(i64::MAX >> spare_bits(dtype)),
            _ => Self::from_bits(u64::MAX, dtype),
        }
    }

    /// Converts as ONNX's Cast does: floats round to nearest, integers truncate and wrap.
    pub fn cast(&self, dtype: DataType) -> Result<Self> {
        Ok(match (self, dtype.kind()) {
            (_, Kind::Opaque) => return Err(error!(Unsupported, "cannot compute with {dtype}")),
            (Self::Text(_), Kind::Text) => self.clone(),
            (Self::Text(text), _) => Self::parse(text)?.cast(dtype)?,
            (_, Kind::Text) => Self::Text(self.to_string().into()),
            _ => Self::from_bits(self.to_bits(dtype), dtype),
        })
    }

    /// Like [`cast`](Self::cast), for an element of `from`: as text, it has that type's digits.
    pub(crate) fn cast_from(&self, from: DataType, to: DataType) -> Result<Self> {
        match (self, from, to) {
            (_, DataType::Float64, _) => self.cast(to),
            (&Self::Float(value), _, DataType::String) if value.is_finite() => {
                Ok((value as f32).to_string().into())
            }
            _ => self.cast(to),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        (text.parse().map(Self::Signed))
            .or_else(|_| text.parse().map(Self::Unsigned))
            .or_else(|_| text.parse().map(Self::Float))
            .map_err(|_| error!("{text:?} is no number"))
    }

    /// Decodes the low bits of `bits` as an element of `dtype`.
    pub(crate) fn from_bits(bits: u64, dtype: DataType) -> Self {
        let spare = spare_bits(dtype);
        match dtype.kind() {
            Kind::Signed => Self::Signed((bits << spare) as i64 >> spare),
            Kind::Unsigned | Kind::Opaque => Self::Unsigned(bits << spare >> spare),
            Kind::Bool => Self::Bool(bits & 0xff != 0),
            Kind::Text => Self::Text("".into()),
            Kind::Float => Self::Float(match (dtype, Format::of(dtype)) {
                (_, Some(format)) => format.decode(bits as u32),
                (DataType::Float32, _) => f32::from_bits(bits as u32).into(),
                (DataType::Float64, _) => f64::from_bits(bits),
                _ => minifloat::decode_power_of_two(bits as u32),
            }),
        }
    }

    /// Encodes the value as an element of `dtype`, in the low bits.
    pub(crate) fn to_bits(&self, dtype: DataType) -> u64 {
        match (dtype.kind(), self) {
            // By way of `f64`, a long integer would be rounded twice.
            (_, &Self::Signed(n)) if dtype == DataType::Float32 => (n as f32).to_bits().into(),
            (_, &Self::Unsigned(n)) if dtype == DataType::Float32 => (n as f32).to_bits().into(),
            (Kind::Float, _) => match (dtype, Format::of(dtype)) {
                (_, Some(format)) => format.encode(self.to_f64()).into(),
                (DataType::Float32, _) => (self.to_f64() as f32).to_bits().into(),
                (DataType::Float64, _) => self.to_f64().to_bits(),
                _ => minifloat::encode_power_of_two(self.to_f64()).into(),
            },
            (Kind::Bool, _) => self.to_bool().into(),
            (Kind::Unsigned, &Self::Float(value)) if value >= i64::MAX as f64 => value as u64,
            _ => self.to_i64() as u64 & (u64::MAX >> spare_bits(dtype)),
        }
    }
}

/// How many bits of a `u64` an element leaves unused.
fn spare_bits(dtype: DataType) -> usize {
    dtype.bits().map_or(0, |bits| 64_usize.saturating_sub(bits))
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Float(f64::INFINITY) => f.write_str("INF"),
            Self::Float(f64::NEG_INFINITY) => f.write_str("-INF"),
            Self::Float(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            Self::Bool(value) => u8::from(value).fmt(f),
            Self::Text(ref text) => text.fmt(f),
        }
    }
}

macro_rules! scalar_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Scalar {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

scalar_from! {
    f32 => Float, f64 => Float, i32 => Signed, i64 => Signed, u32 => Unsigned, u64 => Unsigned,
    bool => Bool, &str => Text, String => Text
}

impl From<usize> for Scalar {
    fn from(value: usize) -> Self {
        Self::Unsigned(value as u64)
    }
}
