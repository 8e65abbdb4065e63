//! What rules match patterns with, and what they answer with.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, Scalar, Tensor, trace};
use rustc_hash::FxHashMap;

use super::facts::{Facts, Size};
use crate::graph::{Module, Node, Operator, ValueId};

/// The part of a graph that comes before the node being matched.
pub(super) struct View<'a> {
    pub module: &'a Module,
    pub facts: &'a Facts,
    pub nodes: &'a [Node],
    pub producers: &'a FxHashMap<ValueId, usize>,
}

impl<'a> View<'a> {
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
        let zero_copies = integer(reshape, "allowzero").unwrap_or(0) == 0;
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

pub(super) fn integer(node: &Node, name: &str) -> Option<i64> {
    match node.attribute(name)? {
        Attribute::Int(value) => Some(*value),
        _ => None,
    }
}

/// The operator of a kernel in the domain `opweave`.
pub(super) fn fused_operator(name: &str) -> Operator {
    Operator { domain: "opweave".into(), name: name.into(), opset: 1 }
}

/// An input of a node in a patch.
pub(super) enum Operand {
    Value(Option<ValueId>),
    Constant(Box<Tensor>),
    /// The output of the patch's node before this one.
    Previous,
}

/// A chain of nodes, the last of which takes over the output of the node that was matched.
#[derive(Default)]
pub(super) struct Patch(Vec<(Node, Vec<Operand>)>);

impl Patch {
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
        let mut node = Node::new("", fused_operator(name));
        node.attributes.extend(attributes.into_iter().map(|(name, value)| (name.into(), value)));
        self.0.push((node, inputs.into_iter().collect()));
        self
    }

    /// One standard operator, with one input and one attribute.
    pub fn standard(name: &str, input: ValueId, (key, value): (&str, Attribute)) -> Self {
        let mut patch = Self::default().then(name, [Operand::Value(Some(input))]);
        patch.0[0].0.attributes.push((key.into(), value));
        patch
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
