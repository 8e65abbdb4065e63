//! Makes the scaling that follows a recognised pattern an input of its node.
//!
//! Fusion would merge them anyway, but again for every new shape.

use crate::graph::Node;
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::Replacement;

/// Each fused operator with the operators that its inputs after the first stand for, in order.
const TAILS: [(&str, [&str; 2]); 2] =
    [("Normalize", ["Mul", "Add"]), ("OnePlusErf", ["Mul", "Mul"])];

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    either_way(operands(node)?).find_map(|[result, operand]| {
        let fused = graph.producer(result)?;
        let (_, tail) = TAILS.iter().find(|(name, _)| fused.is_fused(name))?;
        let next = tail.get(fused.inputs.len().checked_sub(1)?)?;
        node.is(next).then(|| Replacement::extended(fused, operand))
    })
}
