//! Recognises a spelled-out softmax: `exp(d) / sum(exp(d))`, with `d = x - max(x)` or `x`.
//!
//! In `float16` neither the powers nor their sum could be stored.

use opweave_kernels::registry::Attribute;

use super::normalize::quotient;
use crate::graph::{Node, ValueId};
use crate::rewrite::pattern::Upstream;
use crate::rewrite::replacement::Replacement;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let [powers, sum] = quotient(graph, node)?;
    let exponents = graph.made_by(powers, "Exp")?.input(0)?;
    let (_, axis) = reduction(graph, sum, "ReduceSum").filter(|&(of, _)| of == powers)?;
    let shifted = graph
        .operands(exponents, "Sub")
        .filter(|&[x, peak]| reduction(graph, peak, "ReduceMax") == Some((x, axis)));
    let logits = shifted.map_or(exponents, |[x, _]| x);
    Some(Replacement::standard("Softmax", logits, ("axis", Attribute::Int(axis))))
}

/// The operand and the only axis of a reduction that keeps it, or has it put back.
fn reduction(graph: &Upstream, value: ValueId, operator: &str) -> Option<(ValueId, i64)> {
    let unsqueeze = graph.made_by(value, "Unsqueeze");
    let node = graph.made_by(unsqueeze.map_or(Some(value), |node| node.input(0))?, operator)?;
    let axes = graph.facts.list(node, "axes", 1)?;
    let keeps_axes = node.integer("keepdims") != Some(0);
    let has_full_rank = match unsqueeze {
        Some(unsqueeze) => !keeps_axes && graph.facts.list(unsqueeze, "axes", 1)? == axes,
        None => keeps_axes,
    };
    let [axis] = axes[..] else { return None };
    has_full_rank.then_some((node.input(0)?, axis))
}
