//! Recognises attention: `MatMul(Softmax(MatMul(q, kᵀ) * scale + mask), v)`, with or without the
//! scale and the mask. The kernel decides, once shapes are known, whether one dispatch can do it.

use opweave_kernels::DataType;
use opweave_kernels::registry::Attribute;

use crate::graph::{Node, ValueId};
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::Replacement;

struct Scores {
    product: [ValueId; 2],
    scale: Option<ValueId>,
    divides: bool,
}

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let [weights, v] = operands(node).filter(|_| node.is("MatMul"))?;
    let weights = before_casts(graph, weights, v);
    let unguarded = without_nan_guard(graph, weights);
    let softmax = graph.made_by(before_casts(graph, unguarded.unwrap_or(weights), v), "Softmax")?;
    let logits = before_casts(graph, softmax.input(0)?, v);
    if graph.facts.dtype(logits).zip(graph.facts.dtype(v)).is_some_and(|(a, b)| a != b) {
        return None;
    }
    // TorchScript exports `float16` attention with all after the first product in `float32`.
    let narrow_v = widened(graph, v);
    let find = |value| match narrow_v.and(widened(graph, value)) {
        Some(narrow) => Some((scores(graph, narrow)?, narrow_v)),
        None => Some((scores(graph, value)?, None)),
    };
    let ((Scores { product: [q, k], scale, divides }, narrow_v), mask) =
        match graph.operands(logits, "Add") {
            Some(terms) => either_way(terms).find_map(|[a, mask]| Some((find(a)?, Some(mask))))?,
            None => (find(logits)?, None),
        };
    let spans_later_axes = softmax.operator.opset < 13;
    let axis = softmax.integer("axis").unwrap_or(if spans_later_axes { 1 } else { -1 });
    let attributes = [
        ("divides", Attribute::Int(divides.into())),
        ("axis", Attribute::Int(axis)),
        ("spans_later_axes", Attribute::Int(spans_later_axes.into())),
        ("zeroes_nan", Attribute::Int(unguarded.is_some().into())),
    ];
    // PyTorch scales both q and k instead of their product.
    let [(q, q_factor), (k, k_factor)] =
        [q, k].map(|operand| match graph.operands(operand, "Mul") {
            Some([unscaled, factor]) => (Some(unscaled), Some(factor)),
            None => (Some(operand), None),
        });
    let inputs = [q, k, narrow_v.or(Some(v)), scale, mask, q_factor, k_factor];
    let replacement = Replacement::fused("ScaledAttention", &inputs, attributes);
    Some(if narrow_v.is_some() { replacement.then_cast(DataType::Float32) } else { replacement })
}

/// The `float16` tensor that `value` is as `float32`.
fn widened(graph: &Upstream, value: ValueId) -> Option<ValueId> {
    let narrow = graph.made_by(value, "Cast")?.input(0)?;
    let types = [graph.facts.dtype(narrow)?, graph.facts.dtype(value)?];
    (types == [DataType::Float16, DataType::Float32]).then_some(narrow)
}

/// Looks through casts between `float32` and the type of `v`: the kernel's softmax is in `float32`.
fn before_casts(graph: &Upstream, value: ValueId, v: ValueId) -> ValueId {
    let Some(own) = graph.facts.dtype(v).filter(|dtype| dtype.is_float()) else { return value };
    let is_usual = |value| [Some(own), Some(DataType::Float32)].contains(&graph.facts.dtype(value));
    let source =
        |value| graph.made_by(value, "Cast")?.input(0).filter(|&x| is_usual(x) && is_usual(value));
    source(value).map_or(value, |first| source(first).unwrap_or(first))
}

/// The `x` of `Where(IsNaN(x), 0, x)`, which PyTorch writes for queries that see no key.
fn without_nan_guard(graph: &Upstream, value: ValueId) -> Option<ValueId> {
    let guard = graph.made_by(value, "Where")?;
    let (zero, x) = (guard.input(1)?, guard.input(2)?);
    let is_zero = graph.scalar(zero) == Some(0.0) && graph.module.constant(zero)?.rank() <= 1;
    (is_zero && graph.made_by(guard.input(0)?, "IsNaN")?.input(0) == Some(x)).then_some(x)
}

fn scores(graph: &Upstream, value: ValueId) -> Option<Scores> {
    let scaled = |[product, scale]: [ValueId; 2], divides| {
        Some(Scores { product: graph.operands(product, "MatMul")?, scale: Some(scale), divides })
    };
    if let Some(quotient) = graph.operands(value, "Div") {
        return scaled(quotient, true);
    }
    match graph.operands(value, "Mul") {
        Some(factors) => either_way(factors).find_map(|factors| scaled(factors, false)),
        None => {
            Some(Scores { product: graph.operands(value, "MatMul")?, scale: None, divides: false })
        }
    }
}
