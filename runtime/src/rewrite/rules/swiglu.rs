//! Recognises SwiGLU: `gate * Sigmoid(gate) * up`.

use super::pattern::{Patch, View, either_way, operands};
use crate::graph::Node;

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    either_way(operands(node).filter(|_| node.is("Mul"))?).find_map(|[activated, up]| {
        let [gate, _] = either_way(view.operands(activated, "Mul")?).find(|&[gate, sigmoid]| {
            view.made_by(sigmoid, "Sigmoid").is_some_and(|node| node.input(0) == Some(gate))
        })?;
        Some(Patch::fused("GatedSilu", &[Some(gate), Some(up)], []))
    })
}
