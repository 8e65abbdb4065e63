//! A node, its operator, and the values that connect it to others.

use std::fmt;

use opweave_kernels::registry::Attribute;
use smallvec::SmallVec;

/// The domain of ONNX's own operators.
pub(crate) const STANDARD_DOMAIN: &str = "ai.onnx";
/// The domain of the operators that rewrites put in the place of patterns.
const FUSED_DOMAIN: &str = "opweave";

/// Names a value. The numbers are unique across a model, so a subgraph can use outer values as is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ValueId(u32);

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

impl ValueId {
    pub(super) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Operator {
    pub fn new(domain: &str, name: &str, opset: u32) -> Self {
        Self { domain: domain.into(), name: name.into(), opset }
    }

    pub fn standard(name: &str, opset: u32) -> Self {
        Self::new(STANDARD_DOMAIN, name, opset)
    }

    pub fn fused(name: &str) -> Self {
        Self::new(FUSED_DOMAIN, name, 1)
    }
}

impl Node {
    pub fn new(name: &str, operator: Operator) -> Self {
        let (inputs, outputs, attributes) = Default::default();
        Self { name: name.into(), operator, inputs, outputs, attributes }
    }

    /// Whether this is the standard operator `name`.
    pub fn is(&self, name: &str) -> bool {
        self.name_in(STANDARD_DOMAIN) == Some(name)
    }

    /// Whether this is the operator `name` that a rewrite puts in.
    pub fn is_fused(&self, name: &str) -> bool {
        self.name_in(FUSED_DOMAIN) == Some(name)
    }

    /// The name of its operator, if that belongs to `domain`.
    pub fn name_in(&self, domain: &str) -> Option<&str> {
        (self.operator.domain == domain).then_some(&self.operator.name)
    }

    pub fn input(&self, position: usize) -> Option<ValueId> {
        self.inputs.get(position).copied().flatten()
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// The attribute `name`, if it is an integer.
    pub fn integer(&self, name: &str) -> Option<i64> {
        match self.attribute(name)? {
            Attribute::Int(value) => Some(*value),
            _ => None,
        }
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
