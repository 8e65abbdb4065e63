//! Recognises the core of a spelled-out GELU: `erf(x / c) + 1` or `erf(x * c) + 1`.

use opweave_kernels::registry::Attribute;

use super::pattern::{Patch, View, either_way, operands};
use crate::graph::Node;

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    let mut terms = either_way(operands(node).filter(|_| node.is("Add"))?);
    let [erf, _] = terms.find(|&[_, one]| view.plain_scalar(one) == Some(1.0))?;
    let argument = view.made_by(erf, "Erf")?.input(0)?;
    let (x, factor) = match view.operands(argument, "Div") {
        Some([x, divisor]) => (x, view.plain_scalar(divisor)?.recip()),
        None => either_way(view.operands(argument, "Mul")?)
            .find_map(|[x, factor]| Some((x, view.plain_scalar(factor)?)))?,
    };
    let factor = Some(factor as f32).filter(|factor| factor.is_normal())?;
    Some(Patch::fused("OnePlusErf", &[Some(x)], [("factor", Attribute::Float(factor))]))
}
