//! The facts that have been learnt so far.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, Tensor, trace};
use rustc_hash::FxHashMap;

use super::size::Size;
use crate::graph::{Dim, Node, ValueId, ValueInfo};

/// The most axes, and the most elements, that are followed.
pub(super) const MAX_LENGTH: usize = 8;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::rewrite) struct Fact {
    pub dtype: Option<DataType>,
    pub shape: Option<Vec<Size>>,
    /// Of a short scalar or vector of `int64` or `bool`.
    pub elements: Option<Vec<Size>>,
}

#[derive(Default)]
pub(in crate::rewrite) struct Facts(FxHashMap<ValueId, Fact>);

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

    pub(super) fn insert(&mut self, value: ValueId, fact: Fact) {
        self.0.insert(value, fact);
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
pub(super) fn named(value: ValueId, sizes: Vec<Option<Size>>) -> Option<Vec<Size>> {
    let name = |(axis, size): (usize, Option<Size>)| {
        size.filter(|size| !size.is_negative()).unwrap_or_else(|| Size::unknown(value, axis))
    };
    (sizes.len() <= MAX_LENGTH).then(|| sizes.into_iter().enumerate().map(name).collect())
}
