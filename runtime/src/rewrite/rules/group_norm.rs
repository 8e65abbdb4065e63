//! Recognises a group normalization as PyTorch spells it: an InstanceNormalization between Reshapes.
//!
//! Those would copy an image whose channels lie last, and the next convolution would copy it back.

use opweave_kernels::registry::Attribute;

use crate::graph::Node;
use crate::rewrite::pattern::{Upstream, operands};
use crate::rewrite::replacement::Replacement;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let [normalized, restored_shape] = operands(node).filter(|_| node.is("Reshape"))?;
    let norm = graph.made_by(normalized, "InstanceNormalization")?;
    let grouping = graph.made_by(norm.input(0)?, "Reshape")?;
    let [x, grouped_shape] = operands(grouping)?;
    let inputs = [x, norm.input(1)?, norm.input(2)?, grouped_shape, restored_shape].map(Some);
    let epsilon = norm.attribute("epsilon").cloned().unwrap_or(Attribute::Float(1e-5));
    let allows_zero = |node: &Node| Attribute::Int(node.integer("allowzero").unwrap_or(0));
    let attributes = [
        ("epsilon", epsilon),
        ("grouping_allows_zero", allows_zero(grouping)),
        ("restoring_allows_zero", allows_zero(node)),
    ];
    Some(Replacement::fused("RegroupedNormalization", &inputs, attributes))
}
