//! Recognises SwiGLU: `gate * Sigmoid(gate) * up`.

use crate::graph::Node;
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::Replacement;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    either_way(operands(node).filter(|_| node.is("Mul"))?).find_map(|[activated, up]| {
        let [gate, _] =
            either_way(graph.operands(activated, "Mul")?).find(|&[gate, sigmoid]| {
                graph.made_by(sigmoid, "Sigmoid").is_some_and(|node| node.input(0) == Some(gate))
            })?;
        Some(Replacement::fused("GatedSilu", &[Some(gate), Some(up)], []))
    })
}
