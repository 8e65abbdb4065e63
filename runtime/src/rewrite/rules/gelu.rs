//! Recognises the core of a spelled-out GELU: `erf(x / c) + 1` or `erf(x * c) + 1`.

use opweave_kernels::registry::Attribute;

use crate::graph::Node;
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::Replacement;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let mut terms = either_way(operands(node).filter(|_| node.is("Add"))?);
    let [erf, _] = terms.find(|&[_, one]| graph.plain_scalar(one) == Some(1.0))?;
    let argument = graph.made_by(erf, "Erf")?.input(0)?;
    let (x, factor) = match graph.operands(argument, "Div") {
        Some([x, divisor]) => (x, graph.plain_scalar(divisor)?.recip()),
        None => either_way(graph.operands(argument, "Mul")?)
            .find_map(|[x, factor]| Some((x, graph.plain_scalar(factor)?)))?,
    };
    let factor = Some(factor as f32).filter(|factor| factor.is_normal())?;
    Some(Replacement::fused("OnePlusErf", &[Some(x)], [("factor", Attribute::Float(factor))]))
}
