//! What holds of a value in every run that succeeds: its type, its shape, and the sizes in it.
//!
//! It all follows from constants, and from what each run's inputs are checked for: type, rank and
//! fixed sizes. The names of sizes, and what a model declares of other values, count for nothing.

mod dtype;
mod elements;
mod shape;
mod size;

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, Tensor, trace};
use rustc_hash::FxHashMap;

pub(super) use self::size::Size;
use crate::graph::{Dim, Node, STANDARD_DOMAIN, ValueId, ValueInfo};

/// The most axes, and the most elements, that are followed.
const MAX_LENGTH: usize = 8;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Fact {
    pub dtype: Option<DataType>,
    pub shape: Option<Vec<Size>>,
    /// Of a short scalar or vector of `int64` or `bool`.
    pub elements: Option<Vec<Size>>,
}

#[derive(Default)]
pub(super) struct Facts(FxHashMap<ValueId, Fact>);

impl Facts {
    pub fn get(&self, value: ValueId) -> Option<&Fact> {
        self.0.get(&value)
    }

    pub fn dtype(&self, value: ValueId) -> Option<DataType> {
        self.get(value)?.dtype
    }

    pub fn shape(&self, value: ValueId) -> Option<&[Size]> {
        self.get(value)?.shape.as_deref()
    }

    pub fn elements(&self, value: ValueId) -> Option<&[Size]> {
        self.get(value)?.elements.as_deref()
    }

    /// The numbers that a node has as an attribute in older opsets, and as an input in newer ones.
    pub fn list(&self, node: &Node, attribute: &str, position: usize) -> Option<Vec<i64>> {
        match node.attribute(attribute) {
            Some(Attribute::Ints(numbers)) => Some(numbers.clone()),
            _ => self.elements(node.input(position)?)?.iter().map(Size::fixed).collect(),
        }
    }

    pub fn add_input(&mut self, value: ValueId, input: &ValueInfo) {
        let size = |dim: &Dim| match dim {
            Dim::Fixed(size) => i64::try_from(*size).ok().map(Size::Fixed),
            _ => None,
        };
        let shape = input.shape().and_then(|dims| named(value, dims.iter().map(size).collect()));
        self.0.insert(value, Fact { dtype: input.dtype(), shape, elements: None });
    }

    pub fn add_constant(&mut self, value: ValueId, tensor: &Tensor) {
        self.0.entry(value).or_insert_with(|| {
            let sizes = tensor.shape().iter().map(|&size| Some(Size::Fixed(size as i64)));
            let is_followed =
                tensor.rank() <= 1 && matches!(tensor.dtype(), DataType::Int64 | DataType::Bool);
            let numbers = is_followed.then(|| trace::known_values(tensor, MAX_LENGTH)).flatten();
            Fact {
                dtype: Some(tensor.dtype()),
                shape: named(value, sizes.collect()),
                elements: numbers.map(|all| all.iter().map(|n| Size::Fixed(n.to_i64())).collect()),
            }
        });
    }

    /// Learns of the outputs of `node`. What replaces a node inherits its facts, so only standard
    /// operators need rules.
    pub fn add_outputs(&mut self, node: &Node) {
        for (position, output) in node.outputs.iter().enumerate() {
            let Some(output) = output.filter(|output| !self.0.contains_key(output)) else {
                continue;
            };
            if node.name_in(STANDARD_DOMAIN).is_some() && (position == 0 || node.is("Split")) {
                let shape = shape::infer(self, node, position).and_then(|it| named(output, it));
                let elements = elements::infer(self, node, output).filter(|elements| {
                    let count = [Size::Fixed(elements.len() as i64)];
                    let is_scalar = elements.len() == 1 && shape.as_deref() == Some(&[]);
                    is_scalar || (shape.as_deref() == Some(&count) && elements.len() <= MAX_LENGTH)
                });
                self.0.insert(output, Fact { dtype: dtype::infer(self, node), shape, elements });
            }
        }
    }

    /// Whether the only output of `node` is its first input.
    pub fn changes_nothing(&self, node: &Node) -> bool {
        let (Some(input), &[Some(output)]) = (node.input(0), &node.outputs[..]) else {
            return false;
        };
        let keeps_order = ["Reshape", "Expand", "Slice", "Concat"].iter().any(|name| node.is(name));
        if keeps_order {
            return self.shape(input).is_some() && self.shape(input) == self.shape(output);
        }
        let converts = node.is("Cast") || node.is("CastLike");
        converts && self.dtype(input).is_some() && self.dtype(input) == self.dtype(output)
    }
}

impl Fact {
    /// The value, if it is the same in every run.
    pub fn constant(&self) -> Option<Tensor> {
        let numbers: Vec<_> =
            self.elements.as_ref()?.iter().map(Size::fixed).collect::<Option<_>>()?;
        let shape = &[numbers.len()][..self.shape.as_ref()?.len()];
        let tensor = match self.dtype? {
            DataType::Bool => {
                Tensor::from_slice(shape, &numbers.iter().map(|&n| n != 0).collect::<Vec<_>>())
            }
            _ => Tensor::from_slice(shape, &numbers),
        };
        trace::as_weight(&tensor.ok()?)
    }
}

/// The shape of `value`, with a new unknown for each size of which nothing is known.
fn named(value: ValueId, sizes: Vec<Option<Size>>) -> Option<Vec<Size>> {
    let name = |(axis, size): (usize, Option<Size>)| {
        size.filter(|size| !size.is_negative()).unwrap_or_else(|| Size::unknown(value, axis))
    };
    (sizes.len() <= MAX_LENGTH).then(|| sizes.into_iter().enumerate().map(name).collect())
}

/// The place of an axis or an element among `count`, where a negative one counts from the end.
pub(super) fn place(index: i64, count: usize) -> Option<usize> {
    let index = if index < 0 { index + count as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < count)
}

/// The places among `count` that a slice with a positive step takes.
pub(super) fn span(start: i64, end: i64, count: i64) -> std::ops::Range<i64> {
    let [start, end] = [start, end].map(|at| if at < 0 { at + count } else { at }.clamp(0, count));
    start..end.max(start)
}
