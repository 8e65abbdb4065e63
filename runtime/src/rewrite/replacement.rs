//! What a rule answers with.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, Tensor};

use crate::graph::{Module, Node, Operator, ValueId};

/// An input of a node in a replacement.
pub(super) enum Operand {
    Value(Option<ValueId>),
    Constant(Box<Tensor>),
    /// The output of the replacement's node before this one.
    Previous,
}

/// A chain of nodes, the last of which takes over the output of the node that was matched.
#[derive(Default)]
pub(super) struct Replacement(Vec<(Node, Vec<Operand>)>);

impl Replacement {
    /// One kernel of the domain `opweave`.
    pub fn fused<const N: usize>(
        name: &str,
        inputs: &[Option<ValueId>],
        attributes: [(&str, Attribute); N],
    ) -> Self {
        Self::default().then_fused(name, inputs.iter().copied().map(Operand::Value), attributes)
    }

    /// Appends a kernel of the domain `opweave`.
    pub fn then_fused<'a>(
        mut self,
        name: &str,
        inputs: impl IntoIterator<Item = Operand>,
        attributes: impl IntoIterator<Item = (&'a str, Attribute)>,
    ) -> Self {
        let mut node = Node::new("", Operator::fused(name));
        node.attributes.extend(attributes.into_iter().map(|(name, value)| (name.into(), value)));
        self.0.push((node, inputs.into_iter().collect()));
        self
    }

    /// One standard operator, with one input and one attribute.
    pub fn standard(name: &str, input: ValueId, (key, value): (&str, Attribute)) -> Self {
        let mut replacement = Self::default().then(name, [Operand::Value(Some(input))]);
        replacement.0[0].0.attributes.push((key.into(), value));
        replacement
    }

    /// `node` with one more input.
    pub fn extended(node: &Node, input: ValueId) -> Self {
        let inputs = node.inputs.iter().copied().chain([Some(input)]).map(Operand::Value);
        let bare =
            Node { attributes: node.attributes.clone(), ..Node::new("", node.operator.clone()) };
        Self(vec![(bare, inputs.collect())])
    }

    /// Appends a standard operator without attributes.
    pub fn then<const N: usize>(mut self, name: &str, inputs: [Operand; N]) -> Self {
        self.0.push((Node::new("", Operator::standard(name, 14)), inputs.into()));
        self
    }

    /// Appends a Cast of the result so far.
    pub fn then_cast(mut self, dtype: DataType) -> Self {
        let mut node = Node::new("", Operator::standard("Cast", 14));
        node.attributes.push(("to".into(), Attribute::Int(dtype.number().into())));
        self.0.push((node, vec![Operand::Previous]));
        self
    }

    pub fn into_nodes(self, matched: &Node, module: &mut Module) -> Vec<Node> {
        let (mut nodes, mut previous) = (Vec::new(), None);
        for (mut node, operands) in self.0 {
            node.name.clone_from(&matched.name);
            node.inputs.extend(operands.into_iter().map(|operand| match operand {
                Operand::Value(value) => value,
                Operand::Constant(tensor) => Some(module.add_constant(*tensor)),
                Operand::Previous => previous,
            }));
            previous = Some(module.add_value());
            node.outputs.push(previous);
            nodes.push(node);
        }
        if let Some(last) = nodes.last_mut() {
            last.outputs.clone_from(&matched.outputs);
        }
        nodes
    }
}
