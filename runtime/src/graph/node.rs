//! A node, its operator, and the values that connect it to others.

use std::fmt;

use opweave_kernels::Error;
use opweave_kernels::registry::{Attribute, Registry};
use smallvec::SmallVec;

use super::types::ValueType;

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
    pub provider: Provider,
}

/// Whose kernel runs an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Provider {
    /// An author's if the session has one, and else a built-in one.
    Undecided,
    BuiltIn,
    /// Nothing is known of such a node but what its kernel declares.
    Author,
}

#[derive(Clone)]
pub(crate) struct Node {
    /// For messages: the node's name, or else its first output's.
    pub name: String,
    pub operator: Operator,
    pub inputs: SmallVec<[Option<ValueId>; 3]>,
    pub outputs: SmallVec<[Option<ValueId>; 2]>,
    pub attributes: Vec<(String, Attribute)>,
    /// For a node of a function's body, the place of its caller in the graph's `inlined`.
    pub inlined_from: Option<usize>,
    /// For a node that an author's kernel runs, what the model declares of each output.
    pub declared: Vec<ValueType>,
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
        Self { domain: domain.into(), name: name.into(), opset, provider: Provider::Undecided }
    }

    /// For a node that the runtime adds, and that must mean what ONNX says.
    pub fn standard(name: &str, opset: u32) -> Self {
        Self { provider: Provider::BuiltIn, ..Self::new(STANDARD_DOMAIN, name, opset) }
    }

    pub fn fused(name: &str) -> Self {
        Self::new(FUSED_DOMAIN, name, 1)
    }

    pub fn decide_provider(&mut self, registry: &Registry) {
        if self.provider == Provider::Undecided {
            let is_added = registry.added(&self.domain, &self.name, self.opset).next().is_some();
            self.provider = if is_added { Provider::Author } else { Provider::BuiltIn };
        }
    }
}

impl Node {
    pub fn new(name: &str, operator: Operator) -> Self {
        let (inputs, outputs, attributes, inlined_from, declared) = Default::default();
        Self { name: name.into(), operator, inputs, outputs, attributes, inlined_from, declared }
    }

    /// Whether this is the standard operator `name`.
    pub fn is(&self, name: &str) -> bool {
        self.name_in(STANDARD_DOMAIN) == Some(name)
    }

    /// Whether this is the operator `name` that a rewrite puts in.
    pub fn is_fused(&self, name: &str) -> bool {
        self.name_in(FUSED_DOMAIN) == Some(name)
    }

    /// The name of its operator, if that belongs to `domain` and has its usual meaning.
    ///
    /// Rewrites recognise nodes through this alone, and so leave an author's in peace, and those
    /// whose first versions broadcast, or take their arguments, in other ways.
    pub fn name_in(&self, domain: &str) -> Option<&str> {
        let Operator { domain: own, name, provider, opset } = &self.operator;
        let is_outdated = own == STANDARD_DOMAIN && *opset < first_usual_opset(name);
        (own == domain && *provider != Provider::Author && !is_outdated).then_some(name)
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

    /// Says that `error` arose in this node.
    pub fn blame(&self, error: Error) -> Error {
        error.of_node(&self.name).within(self)
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = usize> {
        self.attributes.iter().filter_map(|(_, attribute)| match attribute {
            Attribute::Graph(graph) => Some(graph.id),
            _ => None,
        })
    }
}

/// The opset from which rewrites know a standard operator. NumPy's broadcasting came with 7.
fn first_usual_opset(name: &str) -> u32 {
    if matches!(name, "Constant" | "Identity") { 1 } else { 7 }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Operator { domain, name, opset, .. } = &self.operator;
        let (domain, name) = (domain.escape_debug(), name.escape_debug());
        write!(f, "node {:?} ({domain} {name}, opset {opset})", self.name)
    }
}
