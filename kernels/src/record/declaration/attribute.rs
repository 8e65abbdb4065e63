//! Turns a node's attributes into a kernel's parameters.

use std::any::Any;
use std::sync::Arc;

use super::Attributes;
use crate::record::Tensor;
use crate::types::{DataType, Error, Named, Result, error};

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// A float.
    Float(f32),
    /// An integer.
    Int(i64),
    /// A string.
    Text(String),
    /// A constant tensor.
    Tensor(Box<Tensor>),
    /// A graph.
    #[doc(hidden)]
    Graph(Subgraph),
    /// A list of floats.
    Floats(Vec<f32>),
    /// A list of integers.
    Ints(Vec<i64>),
    /// A list of strings.
    Texts(Vec<String>),
    /// A type, of which only the element type is kept.
    #[doc(hidden)]
    Type(Option<DataType>),
    /// A string that is not UTF-8, or a list with one. No kernel takes it, so only its start is kept.
    #[doc(hidden)]
    NotUtf8(String),
    /// What a kernel has made of a node's attributes. No node has one.
    #[doc(hidden)]
    Prepared(Digest),
}

macro_rules! attribute_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Attribute {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

attribute_from! {
    f32 => Float, i64 => Int, bool => Int, &str => Text, Tensor => Tensor,
    Vec<f32> => Floats, Vec<i64> => Ints, Vec<String> => Texts
}

/// A value of a type that only its kernel knows.
#[derive(Clone, Debug)]
pub struct Digest(pub(super) Arc<dyn Any + Send + Sync>);

impl PartialEq for Digest {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A graph that is an attribute of a node. Its kernel can [call](super::SubgraphCall) it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subgraph {
    /// Its place among the model's graphs.
    pub id: usize,
    /// The number of its inputs.
    pub inputs: usize,
    /// The number of its outputs.
    pub outputs: usize,
    /// Whether each of its first two inputs is declared as a vector, as some loops' counters are.
    pub takes_vectors: [bool; 2],
}

impl Attribute {
    fn mismatch(&self, expected: &str) -> Error {
        let found = match self {
            Self::Float(value) => format!("the float {value}"),
            Self::Int(value) => format!("the integer {value}"),
            Self::Text(text) => format!("the string {text:?}"),
            Self::Tensor(_) => "a tensor".into(),
            Self::Graph(_) => "a graph".into(),
            Self::Floats(_) => "a list of floats".into(),
            Self::Ints(_) => "a list of integers".into(),
            Self::Texts(_) => "a list of strings".into(),
            Self::Type(_) => "a type".into(),
            Self::NotUtf8(start) => format!("\"{start}\", which is not UTF-8"),
            Self::Prepared(_) => "prepared attributes".into(),
        };
        error!(InvalidModel, "expected {expected}, found {found}")
    }
}

/// A type that an `#[attr]` parameter can have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an attribute",
    note = "an attribute is f32, i64, usize, bool, &str, &[f32], &[i64], &[String], &Tensor, DataType, or an Option of one"
)]
pub trait FromAttribute<'a>: Sized {
    /// Converts an attribute that the node has.
    fn from_attribute(attribute: &'a Attribute) -> Result<Self>;

    /// The value for a node without the attribute, unless it is required.
    fn absent() -> Option<Self> {
        None
    }
}

/// Reads the attribute at `position`.
pub fn attribute<'a, T: FromAttribute<'a>>(
    attributes: &'a Attributes,
    position: usize,
    name: &str,
) -> Result<T> {
    let value = present(attributes, position, name)?.or_else(T::absent);
    value.ok_or_else(|| error!(InvalidModel, "the required attribute {name:?} is missing"))
}

/// Reads the attribute at `position`, which has a default.
pub fn attribute_or<'a, T: FromAttribute<'a>>(
    attributes: &'a Attributes,
    position: usize,
    name: &str,
    default: impl FnOnce() -> T,
) -> Result<T> {
    Ok(present(attributes, position, name)?.unwrap_or_else(default))
}

fn present<'a, T: FromAttribute<'a>>(
    attributes: &'a Attributes,
    position: usize,
    name: &str,
) -> Result<Option<T>> {
    let Some(Some(attribute)) = attributes.get(position) else { return Ok(None) };
    convert(attribute, name)
}

pub(super) fn convert<'a, T: FromAttribute<'a>>(
    attribute: &'a Attribute,
    name: &str,
) -> Result<Option<T>> {
    match (T::from_attribute(attribute), attribute) {
        (Ok(value), _) => Ok(Some(value)),
        // Converters write an empty `auto_pad`, for one, and mean the default.
        (Err(_), Attribute::Text(text)) if text.is_empty() => Ok(None),
        (Err(error), _) => Err(error.within(format_args!("attribute {name:?}"))),
    }
}

macro_rules! from_attribute {
    ($($type:ty, $expected:literal: $pattern:pat $(if $guard:expr)? => $value:expr;)*) => {$(
        impl<'a> FromAttribute<'a> for $type {
            fn from_attribute(attribute: &'a Attribute) -> Result<Self> {
                match attribute {
                    $pattern $(if $guard)? => Ok($value),
                    other => Err(other.mismatch($expected)),
                }
            }
        }
    )*};
}

from_attribute! {
    f32, "a float": Attribute::Float(value) => *value;
    i64, "an integer": Attribute::Int(value) => *value;
    usize, "a count": Attribute::Int(value) if usize::try_from(*value).is_ok() => *value as usize;
    bool, "0 or 1": Attribute::Int(value) => *value != 0;
    &'a str, "a string": Attribute::Text(text) => text;
    &'a Tensor, "a tensor": Attribute::Tensor(tensor) => tensor;
    Subgraph, "a graph": Attribute::Graph(graph) => *graph;
    &'a [f32], "a list of floats": Attribute::Floats(values) => values;
    &'a [i64], "a list of integers": Attribute::Ints(values) => values;
    &'a [String], "a list of strings": Attribute::Texts(texts) => texts;
}

impl<'a> FromAttribute<'a> for &'a Attribute {
    fn from_attribute(attribute: &'a Attribute) -> Result<Self> {
        Ok(attribute)
    }
}

/// An attribute that turns on a mode which its kernel lacks. A node that does so is refused at load.
pub(crate) struct Off;

impl FromAttribute<'_> for Off {
    fn from_attribute(attribute: &Attribute) -> Result<Self> {
        match attribute {
            Attribute::Int(0) => Ok(Self),
            Attribute::Text(mode) if mode == "NONE" => Ok(Self),
            _ => {
                Err(error!(Unsupported, "this mode is not supported; export the model without it"))
            }
        }
    }

    fn absent() -> Option<Self> {
        Some(Self)
    }
}

impl<T: Named> FromAttribute<'_> for T {
    fn from_attribute(attribute: &Attribute) -> Result<Self> {
        let variant = match attribute {
            Attribute::Int(number) => T::try_from(*number),
            Attribute::Text(name) => name.parse(),
            other => return Err(other.mismatch("a name or a number")),
        };
        variant.map_err(|unknown| error!(InvalidModel, "{unknown}"))
    }
}

impl<'a, T: FromAttribute<'a>> FromAttribute<'a> for Option<T> {
    fn from_attribute(attribute: &'a Attribute) -> Result<Self> {
        T::from_attribute(attribute).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}
