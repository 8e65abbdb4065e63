//! The patterns that are recognised, a file for each.

mod absorb;
mod assignment;
mod attention;
mod batch_norm;
mod gelu;
mod group_norm;
mod heads;
mod mask;
mod normalize;
mod reshape;
mod rotary;
mod softmax;
mod swiglu;

use super::fold::Purpose;
use super::pattern::Upstream;
use super::replacement::Replacement;
use crate::graph::Node;

/// A rule looks back from the last node of its pattern, and gives what replaces that node.
/// The nodes before it stay as long as something else uses them.
const RULES: [fn(&Upstream, &Node) -> Option<Replacement>; 15] = [
    normalize::mean_square,
    normalize::rule,
    softmax::rule,
    attention::rule,
    heads::rule,
    rotary::rule,
    swiglu::rule,
    batch_norm::rule,
    gelu::rule,
    group_norm::rule,
    mask::expanded,
    mask::inverted,
    assignment::rule,
    reshape::rule,
    absorb::rule,
];

/// What the first rule that matches `node` replaces it with.
pub(super) fn apply(graph: &Upstream, node: &Node, purpose: Purpose) -> Option<Replacement> {
    match purpose {
        Purpose::Running => RULES.iter().find_map(|rule| rule(graph, node)),
        // ONNX Runtime's fusions delete a computed target even if Reshapes share it, as merged ones do.
        Purpose::Saving => reshape::rule(graph, node),
    }
}
