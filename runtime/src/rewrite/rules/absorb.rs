//! Makes the scaling that follows a recognised pattern an input of its node.
//!
//! Fusion would merge them anyway, but again for every new shape.

use super::pattern::{Patch, View, either_way, operands};
use crate::graph::Node;

/// Each fused operator with the operators that its inputs after the first stand for, in order.
const TAILS: [(&str, [&str; 2]); 2] =
    [("Normalize", ["Mul", "Add"]), ("OnePlusErf", ["Mul", "Mul"])];

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    either_way(operands(node)?).find_map(|[result, operand]| {
        let fused = view.producer(result).filter(|fused| fused.operator.domain == "opweave")?;
        let (_, tail) = TAILS.iter().find(|(name, _)| fused.operator.name == *name)?;
        let next = tail.get(fused.inputs.len().checked_sub(1)?)?;
        node.is(next).then(|| Patch::extended(fused, operand))
    })
}
