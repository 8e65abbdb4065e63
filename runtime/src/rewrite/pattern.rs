//! What rules match patterns with.

use opweave_kernels::{DataType, Scalar, trace};
use rustc_hash::FxHashMap;

use super::facts::{Facts, Size};
use crate::graph::{Module, Node, ValueId};

/// The part of a graph that comes before the node being matched.
pub(super) struct Upstream<'a> {
    pub module: &'a Module,
    pub facts: &'a Facts,
    pub nodes: &'a [Node],
    pub producers: &'a FxHashMap<ValueId, usize>,
}

impl<'a> Upstream<'a> {
    pub fn producer(&self, value: ValueId) -> Option<&'a Node> {
        Some(&self.nodes[*self.producers.get(&value)?])
    }

    /// The node that computes `value`, if it is the standard `operator`.
    pub fn made_by(&self, value: ValueId, operator: &str) -> Option<&'a Node> {
        self.producer(value).filter(|node| node.is(operator))
    }

    /// The two inputs of the node that computes `value`, if it is the standard `operator`.
    pub fn operands(&self, value: ValueId, operator: &str) -> Option<[ValueId; 2]> {
        operands(self.made_by(value, operator)?)
    }

    /// The elements of a constant that has at most `limit`.
    pub fn numbers(&self, value: ValueId, limit: usize) -> Option<Vec<Scalar>> {
        trace::known_values(self.module.constant(value)?, limit)
    }

    /// The value of a constant that has one element.
    pub fn scalar(&self, value: ValueId) -> Option<f64> {
        Some(self.numbers(value, 1)?.first()?.to_f64())
    }

    /// The value of a float constant of rank 0, which adds no axes when it is broadcast.
    pub fn plain_scalar(&self, value: ValueId) -> Option<f64> {
        let constant = self.module.constant(value)?;
        let is_plain = constant.rank() == 0
            && matches!(constant.dtype(), DataType::Float32 | DataType::Float16);
        self.scalar(value).filter(|_| is_plain)
    }

    /// The Slice that computes `value`, if it has one axis and only its end may vary.
    pub fn cut(&self, value: ValueId) -> Option<Cut> {
        let node = self.made_by(value, "Slice")?;
        let number = |position| Some(self.numbers(node.input(position)?, 1)?.first()?.to_i64());
        let step = if node.input(4).is_some() { number(4)? } else { 1 };
        let (whole, end) = (node.input(0)?, node.input(2)?);
        Some(Cut { whole, axis: number(3)?, start: number(1)?, end, step })
    }

    /// The sizes that a Reshape asks for, with those that it copies from its input filled in.
    pub fn target(&self, reshape: &Node) -> Option<Vec<Size>> {
        let [x, target] = operands(reshape)?;
        let zero_copies = reshape.integer("allowzero").unwrap_or(0) == 0;
        let fill = |(axis, size): (usize, &Size)| match size {
            Size::Fixed(0) if zero_copies => self.facts.shape(x)?.get(axis).cloned(),
            _ => Some(size.clone()),
        };
        self.facts.elements(target)?.iter().enumerate().map(fill).collect()
    }
}

/// `whole[start:end:step]` along `axis`.
pub(super) struct Cut {
    pub whole: ValueId,
    pub axis: i64,
    pub start: i64,
    pub end: ValueId,
    pub step: i64,
}

pub(super) fn operands(node: &Node) -> Option<[ValueId; 2]> {
    Some([node.input(0)?, node.input(1)?])
}

/// Both orders of the operands of a commutative node.
pub(super) fn either_way([a, b]: [ValueId; 2]) -> impl Iterator<Item = [ValueId; 2]> {
    [[a, b], [b, a]].into_iter()
}
