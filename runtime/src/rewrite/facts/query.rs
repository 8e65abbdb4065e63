//! What a rule is asked.

use opweave_kernels::DataType;

use super::known::Facts;
use super::size::Size;
use crate::graph::{Node, ValueId};

/// A shape whose rank is known.
pub(super) type Sizes = Vec<Option<Size>>;

/// An output of a node, and what is known of the node's inputs.
pub(super) struct Query<'a> {
    pub facts: &'a Facts,
    pub node: &'a Node,
    pub output: ValueId,
    /// That of `output` among the node's.
    pub position: usize,
}

impl<'a> Query<'a> {
    pub fn dtype(&self, input: usize) -> Option<DataType> {
        self.facts.dtype(self.node.input(input)?)
    }

    pub fn shape(&self, input: usize) -> Option<Sizes> {
        Some(self.sizes(input)?.iter().cloned().map(Some).collect())
    }

    pub fn sizes(&self, input: usize) -> Option<&'a [Size]> {
        self.facts.shape(self.node.input(input)?)
    }

    pub fn elements(&self, input: usize) -> Option<&'a [Size]> {
        self.facts.elements(self.node.input(input)?)
    }

    /// See [`Facts::list`].
    pub fn list(&self, attribute: &str, input: usize) -> Option<Vec<i64>> {
        self.facts.list(self.node, attribute, input)
    }
}
