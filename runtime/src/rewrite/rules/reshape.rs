//! Makes a constant of a Reshape's or an Expand's target that only copies sizes of its own input.
//!
//! PyTorch writes `x.view(x.size(0), x.size(1), 12, -1)` as seven nodes, which would be traced for
//! every new shape. ONNX says the same with `[0, 0, 12, -1]`.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{Tensor, trace};

use crate::graph::{Node, ValueId};
use crate::rewrite::facts::Size;
use crate::rewrite::pattern::{Upstream, operands};
use crate::rewrite::replacement::{Operand, Replacement};

const MAX_RANK: usize = 16;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let [x, target] =
        operands(node).filter(|&[_, target]| graph.module.constant(target).is_none())?;
    let sizes = if node.is("Reshape") {
        let zero_copies = node.integer("allowzero").unwrap_or(0) == 0;
        let spelled_out = || spelled_out_target(graph, x, target).filter(|_| zero_copies);
        reshape_target(graph, x, target, zero_copies).or_else(spelled_out)?
    } else {
        node.is("Expand").then(|| expand_target(graph, x, target))??
    };
    let target = trace::as_weight(&Tensor::from_slice([sizes.len()], &sizes).ok()?)?;
    let inputs = [Operand::Value(Some(x)), Operand::Constant(target.into())];
    Some(Replacement::default().then(&node.operator.name, inputs))
}

fn reshape_target(
    graph: &Upstream,
    x: ValueId,
    target: ValueId,
    zero_copies: bool,
) -> Option<Vec<i64>> {
    let own = graph.facts.shape(x)?;
    let constant = |(axis, size): (usize, &Size)| match size {
        Size::Fixed(size) => (zero_copies || *size != 0).then_some(*size),
        _ => (own.get(axis) == Some(size)).then_some(0),
    };
    graph.facts.elements(target)?.iter().enumerate().map(constant).collect()
}

fn expand_target(graph: &Upstream, x: ValueId, target: ValueId) -> Option<Vec<i64>> {
    let (own, sizes) = (graph.facts.shape(x)?, graph.facts.elements(target)?);
    let constant = |(axis, size): (usize, &Size)| {
        let is_own = || own.iter().rev().nth(sizes.len() - 1 - axis) == Some(size);
        size.fixed().or_else(|| is_own().then_some(1))
    };
    sizes.iter().enumerate().map(constant).collect()
}

/// For an `x` of which not even the rank is known.
fn spelled_out_target(graph: &Upstream, x: ValueId, target: ValueId) -> Option<Vec<i64>> {
    let concat = graph.made_by(target, "Concat").filter(|node| node.inputs.len() <= MAX_RANK)?;
    let mut sizes = Vec::new();
    for &part in &concat.inputs {
        let part = part?;
        match graph.numbers(part, MAX_RANK) {
            Some(numbers) => sizes.extend(numbers.iter().map(|number| number.to_i64())),
            None if axis_measured(graph, part, x)? == sizes.len() => sizes.push(0),
            None => return None,
        }
    }
    Some(sizes)
}

/// The axis for which `value` is `Unsqueeze(Gather(Shape(x), axis))`.
fn axis_measured(graph: &Upstream, value: ValueId, x: ValueId) -> Option<usize> {
    let unsqueeze = graph.made_by(value, "Unsqueeze")?;
    let adds_one_axis = match unsqueeze.attribute("axes") {
        Some(Attribute::Ints(axes)) => axes.len() == 1,
        _ => graph.scalar(unsqueeze.input(1)?).is_some(),
    };
    let [shape, axis] = graph.operands(unsqueeze.input(0)?, "Gather")?;
    let shape = graph.made_by(shape, "Shape").filter(|shape| shape.attributes.is_empty())?;
    let is_plain =
        adds_one_axis && shape.input(0) == Some(x) && graph.module.constant(axis)?.rank() == 0;
    usize::try_from(graph.scalar(axis)? as i64).ok().filter(|_| is_plain)
}
