//! Recognises attention: `MatMul(Softmax(MatMul(q, kᵀ) * scale + mask), v)`, with or without the
//! scale and the mask. The kernel decides, once shapes are known, whether one dispatch can do it.

use opweave_kernels::registry::Attribute;

use super::pattern::{Patch, View, either_way, integer, operands};
use crate::graph::{Node, ValueId};

struct Scores {
    product: [ValueId; 2],
    scale: Option<ValueId>,
    divides: bool,
}

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    let [weights, v] = operands(node).filter(|_| node.is("MatMul"))?;
    let softmax = view.made_by(weights, "Softmax")?;
    let logits = softmax.input(0)?;
    let (Scores { product: [q, k], scale, divides }, mask) = match view.operands(logits, "Add") {
        Some(terms) => {
            either_way(terms).find_map(|[a, mask]| Some((scores(view, a)?, Some(mask))))?
        }
        None => (scores(view, logits)?, None),
    };
    let spans_later_axes = softmax.operator.opset < 13;
    let axis = integer(softmax, "axis").unwrap_or(if spans_later_axes { 1 } else { -1 });
    let attributes = [
        ("divides", Attribute::Int(divides.into())),
        ("axis", Attribute::Int(axis)),
        ("spans_later_axes", Attribute::Int(spans_later_axes.into())),
    ];
    // PyTorch scales both q and k instead of their product.
    let [(q, q_factor), (k, k_factor)] =
        [q, k].map(|operand| match view.operands(operand, "Mul") {
            Some([unscaled, factor]) => (Some(unscaled), Some(factor)),
            None => (Some(operand), None),
        });
    let inputs = [q, k, Some(v), scale, mask, q_factor, k_factor];
    Some(Patch::fused("ScaledAttention", &inputs, attributes))
}

fn scores(view: &View, value: ValueId) -> Option<Scores> {
    let scaled = |[product, scale]: [ValueId; 2], divides| {
        Some(Scores { product: view.operands(product, "MatMul")?, scale: Some(scale), divides })
    };
    if let Some(quotient) = view.operands(value, "Div") {
        return scaled(quotient, true);
    }
    match view.operands(value, "Mul") {
        Some(factors) => either_way(factors).find_map(|factors| scaled(factors, false)),
        None => {
            Some(Scores { product: view.operands(value, "MatMul")?, scale: None, divides: false })
        }
    }
}
