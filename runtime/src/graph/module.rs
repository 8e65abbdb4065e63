//! A model as graphs of nodes over numbered values.

mod bind;
mod sort;

use std::fmt;

use opweave_kernels::Tensor;
use opweave_kernels::registry::Attribute;
use smallvec::SmallVec;

pub(crate) use self::bind::Bound;
use crate::ValueType;

/// Names a value. The numbers are unique across a model, so a subgraph can use outer values as is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ValueId(u32);

impl ValueId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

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
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operator {
    pub domain: String,
    pub name: String,
    /// The version at which the model imports the domain.
    pub opset: u32,
}

#[derive(Clone)]
pub(crate) struct Node {
    /// For messages: the node's name, or else its first output's.
    pub name: String,
    pub operator: Operator,
    pub inputs: SmallVec<[Option<ValueId>; 3]>,
    pub outputs: SmallVec<[Option<ValueId>; 2]>,
    pub attributes: Vec<(String, Attribute)>,
}

impl Module {
    pub fn add_value(&mut self) -> ValueId {
        self.constants.push(None);
        ValueId(self.constants.len() as u32 - 1)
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

impl Operator {
    pub fn standard(name: &str, opset: u32) -> Self {
        Self { domain: "ai.onnx".into(), name: name.into(), opset }
    }
}

impl Node {
    pub fn new(name: &str, operator: Operator) -> Self {
        let (inputs, outputs, attributes) = Default::default();
        Self { name: name.into(), operator, inputs, outputs, attributes }
    }

    /// Whether this is the standard operator `name`.
    pub fn is(&self, name: &str) -> bool {
        self.operator.name == name && self.operator.domain == "ai.onnx"
    }

    /// Whether this is the operator `name` that a rewrite puts in.
    pub fn is_fused(&self, name: &str) -> bool {
        self.operator.name == name && self.operator.domain == "opweave"
    }

    pub fn input(&self, position: usize) -> Option<ValueId> {
        self.inputs.get(position).copied().flatten()
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = usize> {
        self.attributes.iter().filter_map(|(_, attribute)| match attribute {
            Attribute::Graph(graph) => Some(graph.id),
            _ => None,
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Operator { domain, name, opset } = &self.operator;
        let (domain, name) = (domain.escape_debug(), name.escape_debug());
        write!(f, "node {:?} ({domain} {name}, opset {opset})", self.name)
    }
}
