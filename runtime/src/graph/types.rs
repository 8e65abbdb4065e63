//! The types that a model declares for its inputs and outputs.

use std::fmt;

use opweave_kernels::DataType;

/// An input or output of a model. It displays as `name: float32[batch, 3]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueInfo {
    pub(crate) name: String,
    pub(crate) value_type: ValueType,
}

impl ValueInfo {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its declared type.
    pub fn value_type(&self) -> &ValueType {
        &self.value_type
    }

    /// The element type, if it is a tensor.
    pub fn dtype(&self) -> Option<DataType> {
        match self.value_type {
            ValueType::Tensor { dtype, .. } => Some(dtype),
            _ => None,
        }
    }

    /// The shape, if it is a tensor whose rank is declared.
    pub fn shape(&self) -> Option<&[Dim]> {
        match &self.value_type {
            ValueType::Tensor { shape, .. } => shape.as_deref(),
            _ => None,
        }
    }
}

/// The declared type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueType {
    /// A tensor.
    Tensor {
        /// The type of its elements.
        dtype: DataType,
        /// Its axes, unless even their number is left open.
        shape: Option<Vec<Dim>>,
    },
    /// Any number of values of one type.
    Sequence(Box<ValueType>),
    /// A value that may be absent.
    Optional(Box<ValueType>),
    /// A dictionary, whose values are single elements.
    Map {
        /// The type of its keys.
        key: DataType,
        /// The type of its values.
        value: Box<ValueType>,
    },
    /// The model does not say.
    Unknown,
}

impl ValueType {
    /// In what a tensor differs from a declared one: its `type`, its `rank` or its `shape`.
    ///
    /// A named size is not compared across values: real models use one name for different sizes.
    pub(crate) fn misfit(&self, dtype: DataType, sizes: &[usize]) -> Option<&'static str> {
        let Self::Tensor { dtype: declared, shape } = self else { return None };
        let differs = |(dim, size): (&Dim, &usize)| matches!(dim, Dim::Fixed(own) if own != size);
        match shape {
            _ if dtype != *declared => Some("type"),
            Some(dims) if dims.len() != sizes.len() => Some("rank"),
            Some(dims) if dims.iter().zip(sizes).any(differs) => Some("shape"),
            _ => None,
        }
    }
}

/// The declared size of an axis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dim {
    /// This size and no other.
    Fixed(usize),
    /// Any size, under a name such as `batch`.
    Named(String),
    /// Any size.
    Unknown,
}

impl fmt::Display for ValueInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name.escape_debug(), self.value_type)
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor { dtype, shape: None } => write!(f, "{dtype}[...]"),
            Self::Tensor { dtype, shape: Some(shape) } => {
                let sizes: Vec<_> = shape.iter().map(Dim::to_string).collect();
                write!(f, "{dtype}[{}]", sizes.join(", "))
            }
            Self::Sequence(item) => write!(f, "sequence<{item}>"),
            Self::Optional(content) => write!(f, "optional<{content}>"),
            Self::Map { key, value } => write!(f, "map<{key}, {value}>"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Named(name) => name.escape_debug().fmt(f),
            Self::Unknown => f.write_str("?"),
        }
    }
}
