//! The graphs of a model, and its constants.

use opweave_kernels::Tensor;

use super::node::{Node, ValueId};
use super::types::ValueType;

/// All graphs of a model. The first is the main one.
#[derive(Clone, Default)]
pub(crate) struct Module {
    pub graphs: Vec<Graph>,
    /// One entry for each value.
    constants: Vec<Option<Box<Tensor>>>,
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// The type that a subgraph declares for each output.
    pub declared: Vec<ValueType>,
    /// Each comes after those whose outputs it uses.
    pub nodes: Vec<Node>,
    /// The nodes that their functions' bodies have replaced. Each comes after its own caller.
    pub inlined: Vec<Node>,
}

impl Module {
    pub fn add_value(&mut self) -> ValueId {
        self.constants.push(None);
        ValueId::new(self.constants.len() - 1)
    }

    pub fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        let value = self.add_value();
        self.set_constant(value, Some(tensor));
        value
    }

    pub fn set_constant(&mut self, value: ValueId, tensor: Option<Tensor>) {
        self.constants[value.index()] = tensor.map(Box::new);
    }

    pub fn constant(&self, value: ValueId) -> Option<&Tensor> {
        self.constants[value.index()].as_deref()
    }

    pub fn constants(&self) -> impl Iterator<Item = &Tensor> {
        self.constants.iter().filter_map(Option::as_deref)
    }

    pub fn value_count(&self) -> usize {
        self.constants.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.graphs.iter().flat_map(|graph| &graph.nodes)
    }

    /// Visits every value that `node` reads, and all that its subgraphs read.
    pub fn for_each_use(&self, node: &Node, visit: &mut impl FnMut(ValueId)) {
        node.inputs.iter().flatten().copied().for_each(&mut *visit);
        for graph in node.subgraphs().map(|id| &self.graphs[id]) {
            graph.nodes.iter().for_each(|inner| self.for_each_use(inner, visit));
            graph.outputs.iter().copied().for_each(&mut *visit);
        }
    }
}
