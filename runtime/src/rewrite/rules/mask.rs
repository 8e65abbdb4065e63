//! Recognises a mask that is used again, whose NonZero would wait for a count that is known.

use crate::graph::{Node, ValueId};
use crate::rewrite::pattern::Upstream;
use crate::rewrite::replacement::Replacement;

/// Keeps the search short. A first use that is missed only costs time.
const MAX_DISTANCE: usize = 2048;

/// In `y[mask] = f(x[mask])`, PyTorch expands the mask to the shape of `y`, which it most often has.
pub(super) fn expanded(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let expanded = node.input(0).filter(|_| node.is("NonZero"))?;
    let [mask, _] = graph.operands(expanded, "Expand")?;
    let places = earlier_places(graph, |other| other == mask)?;
    Some(Replacement::fused("ExpandedNonZero", &[expanded, mask, places].map(Some), []))
}

/// `x[~mask]` has as many elements as `x[mask]` leaves.
pub(super) fn inverted(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let mask = node.input(0).filter(|_| node.is("NonZero"))?;
    let inverts = |a, b| graph.made_by(a, "Not").is_some_and(|not| not.input(0) == Some(b));
    let places = earlier_places(graph, |other| inverts(mask, other) || inverts(other, mask))?;
    Some(Replacement::fused("RemainingNonZero", &[mask, places].map(Some), []))
}

/// The result of an earlier NonZero, of a mask that is `wanted`.
fn earlier_places(graph: &Upstream, wanted: impl Fn(ValueId) -> bool) -> Option<ValueId> {
    let earlier = graph.nodes.iter().rev().take(MAX_DISTANCE);
    let mut uses = earlier.filter(|node| node.is("NonZero") || node.is_fused("RemainingNonZero"));
    *uses.find(|node| node.input(0).is_some_and(&wanted))?.outputs.first()?
}
