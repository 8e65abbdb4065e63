//! All of a tensor's elements, as text and as JSON.

use std::fmt;

use anyhow::Result;
use opweave::{DataType, Tensor};
use serde::{Serialize, Serializer};

use crate::numbers::{Number, numbers};

/// One element. Displays without quotes.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Cell<'a> {
    Number(Number),
    Bool(bool),
    Text(&'a str),
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Bool(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// Serializes as nested arrays. A complex element is an array of two.
pub struct Values<'a> {
    pub shape: Vec<usize>,
    pub cells: Vec<Cell<'a>>,
}

impl<'a> Values<'a> {
    pub fn of(tensor: &'a Tensor) -> Result<Self> {
        let cells = match tensor.dtype() {
            DataType::String => tensor.as_strings()?.iter().map(|text| Cell::Text(text)).collect(),
            DataType::Bool => {
                numbers(tensor)?.map(|it| Cell::Bool(it != Number::Integer(0))).collect()
            }
            _ => numbers(tensor)?.map(Cell::Number).collect(),
        };
        let mut shape = tensor.shape().to_vec();
        if matches!(tensor.dtype(), DataType::Complex64 | DataType::Complex128) {
            shape.push(2);
        }
        Ok(Self { shape, cells })
    }
}

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Nested { shape: &self.shape, cells: &self.cells }.serialize(serializer)
    }
}

struct Nested<'a> {
    shape: &'a [usize],
    cells: &'a [Cell<'a>],
}

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.shape {
            [] => self.cells[0].serialize(serializer),
            // The other axes of an empty tensor may be as long as they like.
            _ if self.cells.is_empty() => self.cells.serialize(serializer),
            [length, shape @ ..] => {
                let items = self.cells.chunks(self.cells.len() / length);
                serializer.collect_seq(items.map(|cells| Nested { shape, cells }))
            }
        }
    }
}
