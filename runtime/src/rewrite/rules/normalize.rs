//! Recognises layer and RMS normalization: `d / sqrt(mean(d²) + ε)`, with `d = x - mean(x)` or `x`.

use opweave_kernels::registry::Attribute;

use super::pattern::{Patch, View, either_way, integer, operands};
use crate::graph::{Node, ValueId};

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    let [deviation, root] = quotient(view, node)?;
    let sum = view.operands(view.made_by(root, "Sqrt")?.input(0)?, "Add")?;
    let [variance, epsilon] =
        either_way(sum).find(|&[_, epsilon]| view.scalar(epsilon).is_some())?;
    let variance = view.producer(variance).filter(|node| node.is_fused("MeanSquare"))?;
    let axes = view.facts.list(variance, "axes", 1)?;
    if variance.input(0)? != deviation {
        return None;
    }
    let centred = view.operands(deviation, "Sub").filter(|&[x, centre]| {
        let mean = view.producer(centre).and_then(|node| mean(view, node));
        mean.is_some_and(|(of, centre_axes)| of == x && centre_axes == axes)
    });
    let attributes = [
        ("axes", Attribute::Ints(axes)),
        ("centred", Attribute::Int(centred.is_some().into())),
        ("epsilon", Attribute::Float(view.scalar(epsilon)? as f32)),
        ("least_rank", Attribute::Int(view.module.constant(epsilon)?.rank() as i64)),
    ];
    Some(Patch::fused("Normalize", &[Some(centred.map_or(deviation, |[x, _]| x))], attributes))
}

/// Recognises `mean(d²)`. However the rest of a norm is spelled, the squares are then never stored,
/// which in `float16` would overflow.
pub(super) fn mean_square(view: &View, node: &Node) -> Option<Patch> {
    let (squares, axes) = mean(view, node)?;
    let deviation = squared(view, squares)?;
    Some(Patch::fused("MeanSquare", &[Some(deviation)], [("axes", Attribute::Ints(axes))]))
}

/// The dividend and divisor of `a / b`, `a * (1 / b)` or `a * Reciprocal(b)`.
pub(super) fn quotient(view: &View, node: &Node) -> Option<[ValueId; 2]> {
    if node.is("Div") {
        return operands(node);
    }
    either_way(operands(node).filter(|_| node.is("Mul"))?).find_map(|[dividend, inverse]| {
        let by_one = view.operands(inverse, "Div").filter(|&[one, _]| is_scalar(view, one, 1.0));
        let divisor = by_one.map(|[_, divisor]| divisor);
        Some([dividend, divisor.or_else(|| view.made_by(inverse, "Reciprocal")?.input(0))?])
    })
}

/// The operand and axes of a ReduceMean that keeps its axes.
fn mean(view: &View, node: &Node) -> Option<(ValueId, Vec<i64>)> {
    if !node.is("ReduceMean") || integer(node, "keepdims") == Some(0) {
        return None;
    }
    let axes = match node.attribute("axes") {
        Some(Attribute::Ints(axes)) => axes.clone(),
        _ => view.numbers(node.input(1)?, 8)?.iter().map(|axis| axis.to_i64()).collect(),
    };
    (!axes.is_empty()).then_some((node.input(0)?, axes))
}

fn squared(view: &View, value: ValueId) -> Option<ValueId> {
    let power = view.operands(value, "Pow").filter(|&[_, exponent]| is_scalar(view, exponent, 2.0));
    let [base, _] = power.or_else(|| view.operands(value, "Mul").filter(|[a, b]| a == b))?;
    Some(base)
}

/// A constant of rank above 0 might add axes by broadcasting.
fn is_scalar(view: &View, value: ValueId, number: f64) -> bool {
    view.scalar(value) == Some(number) && view.module.constant(value).is_some_and(|x| x.rank() == 0)
}
