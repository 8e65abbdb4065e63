//! Recognises a mask that is used twice, as in `y[mask] = f(x[mask])`.
//!
//! PyTorch expands it to the shape of `y` for the assignment, most often to the shape that it has.
//! The second NonZero would then wait for a count that is known.

use crate::graph::Node;
use crate::rewrite::pattern::Upstream;
use crate::rewrite::replacement::Replacement;

/// Keeps the search short. A first use that is missed only costs time.
const MAX_DISTANCE: usize = 2048;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let expanded = node.input(0).filter(|_| node.is("NonZero"))?;
    let [mask, _] = graph.operands(expanded, "Expand")?;
    let mut earlier = graph.nodes.iter().rev().take(MAX_DISTANCE);
    let first = earlier.find(|other| other.is("NonZero") && other.input(0) == Some(mask))?;
    let inputs = [expanded, mask, (*first.outputs.first()?)?].map(Some);
    Some(Replacement::fused("ExpandedNonZero", &inputs, []))
}
