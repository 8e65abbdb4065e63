//! Recognises a spelled-out softmax: `exp(d) / sum(exp(d))`, with `d = x - max(x)` or `x`.
//!
//! In `float16` neither the powers nor their sum could be stored.

use opweave_kernels::registry::Attribute;

use super::normalize::quotient;
use super::pattern::{Patch, View, integer};
use crate::graph::{Node, ValueId};

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    let [powers, sum] = quotient(view, node)?;
    let exponents = view.made_by(powers, "Exp")?.input(0)?;
    let (_, axis) = reduction(view, sum, "ReduceSum").filter(|&(of, _)| of == powers)?;
    let shifted = view
        .operands(exponents, "Sub")
        .filter(|&[x, peak]| reduction(view, peak, "ReduceMax") == Some((x, axis)));
    let logits = shifted.map_or(exponents, |[x, _]| x);
    Some(Patch::standard("Softmax", logits, ("axis", Attribute::Int(axis))))
}

/// The operand and the only axis of a reduction that keeps it, or has it put back.
fn reduction(view: &View, value: ValueId, operator: &str) -> Option<(ValueId, i64)> {
    let unsqueeze = view.made_by(value, "Unsqueeze");
    let node = view.made_by(unsqueeze.map_or(Some(value), |node| node.input(0))?, operator)?;
    let axes = view.facts.list(node, "axes", 1)?;
    let keeps_axes = integer(node, "keepdims") != Some(0);
    let has_full_rank = match unsqueeze {
        Some(unsqueeze) => !keeps_axes && view.facts.list(unsqueeze, "axes", 1)? == axes,
        None => keeps_axes,
    };
    let [axis] = axes[..] else { return None };
    has_full_rank.then_some((node.input(0)?, axis))
}
