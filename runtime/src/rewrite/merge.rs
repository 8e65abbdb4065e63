//! Finds equal constants and equal nodes. Exporters repeat the same shape arithmetic in every layer.

use std::hash::BuildHasher;

use opweave_kernels::{DataType, Scalar, Shape, Tensor, trace};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::graph::{Node, ValueId};

/// The small constants seen so far.
#[derive(Default)]
pub(super) struct EqualConstants(FxHashMap<(DataType, Shape, Vec<i64>), ValueId>);

impl EqualConstants {
    const MAX_ELEMENTS: usize = 8;

    /// The first value seen that equals `value`, whose contents are `tensor`.
    pub fn first_equal(&mut self, value: ValueId, tensor: &Tensor) -> ValueId {
        let numbers = trace::known_values(tensor, Self::MAX_ELEMENTS);
        let is_float = matches!(tensor.dtype(), DataType::Float32 | DataType::Float16);
        let is_compared = is_float || tensor.dtype().is_integer();
        // As numbers, NaNs have lost the payloads that a BitCast tells apart.
        let has_nan = |numbers: &[Scalar]| numbers.iter().any(|number| number.to_f64().is_nan());
        let Some(numbers) = numbers.filter(|all| is_compared && !has_nan(all)) else {
            return value;
        };
        let bits = |number: &Scalar| {
            if is_float { number.to_f64().to_bits() as i64 } else { number.to_i64() }
        };
        let numbers = numbers.iter().map(bits).collect();
        *self.0.entry((tensor.dtype(), tensor.shape().clone(), numbers)).or_insert(value)
    }
}

/// The positions of a graph's nodes, by a hash of their operator and inputs.
#[derive(Default)]
pub(super) struct EqualNodes(FxHashMap<u64, Vec<usize>>);

impl EqualNodes {
    /// Keeps the search short when many nodes differ only in their attributes.
    const MAX_CANDIDATES: usize = 16;

    pub fn add(&mut self, node: &Node, position: usize) {
        self.0.entry(Self::key(node)).or_default().push(position);
    }

    /// The node among `nodes` that computes what `node` does.
    pub fn find<'a>(&self, node: &Node, nodes: &'a [Node]) -> Option<&'a Node> {
        let wanted = |node: &Node| node.outputs.iter().map(Option::is_some).collect::<Vec<_>>();
        let candidates = self.0.get(&Self::key(node))?.iter().rev().take(Self::MAX_CANDIDATES);
        candidates.map(|&position| &nodes[position]).find(|other| {
            (&other.operator, &other.inputs, &other.attributes)
                == (&node.operator, &node.inputs, &node.attributes)
                && wanted(other) == wanted(node)
        })
    }

    fn key(node: &Node) -> u64 {
        FxBuildHasher.hash_one((&node.operator, &node.inputs))
    }
}
