//! Recognises layer and RMS normalization: `d / sqrt(mean(d²) + ε)`, with `d = x - mean(x)` or `x`.

use opweave_kernels::registry::Attribute;

use crate::graph::{Node, ValueId};
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::Replacement;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let [deviation, root] = quotient(graph, node)?;
    let sum = graph.operands(graph.made_by(root, "Sqrt")?.input(0)?, "Add")?;
    let [variance, epsilon] =
        either_way(sum).find(|&[_, epsilon]| graph.scalar(epsilon).is_some())?;
    let variance = graph.producer(variance).filter(|node| node.is_fused("MeanSquare"))?;
    let axes = graph.facts.list(variance, "axes", 1)?;
    if variance.input(0)? != deviation {
        return None;
    }
    let centred = graph.operands(deviation, "Sub").filter(|&[x, centre]| {
        let mean = graph.producer(centre).and_then(|node| mean(graph, node));
        mean.is_some_and(|(of, centre_axes)| of == x && centre_axes == axes)
    });
    let attributes = [
        ("axes", Attribute::Ints(axes)),
        ("centred", Attribute::Int(centred.is_some().into())),
        ("epsilon", Attribute::Float(graph.scalar(epsilon)? as f32)),
        ("least_rank", Attribute::Int(graph.module.constant(epsilon)?.rank() as i64)),
    ];
    Some(Replacement::fused(
        "Normalize",
        &[Some(centred.map_or(deviation, |[x, _]| x))],
        attributes,
    ))
}

/// Recognises `mean(d²)`. However the rest of a norm is spelled, the squares are then never stored,
/// which in `float16` would overflow.
pub(super) fn mean_square(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let (squares, axes) = mean(graph, node)?;
    let deviation = squared(graph, squares)?;
    Some(Replacement::fused("MeanSquare", &[Some(deviation)], [("axes", Attribute::Ints(axes))]))
}

/// The dividend and divisor of `a / b`, `a * (1 / b)` or `a * Reciprocal(b)`.
pub(super) fn quotient(graph: &Upstream, node: &Node) -> Option<[ValueId; 2]> {
    if node.is("Div") {
        return operands(node);
    }
    either_way(operands(node).filter(|_| node.is("Mul"))?).find_map(|[dividend, inverse]| {
        let by_one = graph.operands(inverse, "Div").filter(|&[one, _]| is_scalar(graph, one, 1.0));
        let divisor = by_one.map(|[_, divisor]| divisor);
        Some([dividend, divisor.or_else(|| graph.made_by(inverse, "Reciprocal")?.input(0))?])
    })
}

/// The operand and axes of a ReduceMean that keeps its axes.
fn mean(graph: &Upstream, node: &Node) -> Option<(ValueId, Vec<i64>)> {
    if !node.is("ReduceMean") || node.integer("keepdims") == Some(0) {
        return None;
    }
    let axes = match node.attribute("axes") {
        Some(Attribute::Ints(axes)) => axes.clone(),
        _ => graph.numbers(node.input(1)?, 8)?.iter().map(|axis| axis.to_i64()).collect(),
    };
    (!axes.is_empty()).then_some((node.input(0)?, axes))
}

fn squared(graph: &Upstream, value: ValueId) -> Option<ValueId> {
    let power =
        graph.operands(value, "Pow").filter(|&[_, exponent]| is_scalar(graph, exponent, 2.0));
    let [base, _] = power.or_else(|| graph.operands(value, "Mul").filter(|[a, b]| a == b))?;
    Some(base)
}

/// A constant of rank above 0 might add axes by broadcasting.
fn is_scalar(graph: &Upstream, value: ValueId, number: f64) -> bool {
    graph.scalar(value) == Some(number)
        && graph.module.constant(value).is_some_and(|x| x.rank() == 0)
}
