//! Recognises attention: `MatMul(Softmax(MatMul(q, kᵀ) * scale + mask), v)`, with or without the
//! scale and the mask. The kernel decides, once shapes are known, whether one dispatch can do it.

use opweave_kernels::DataType;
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
    let weights = before_casts(view, weights, v);
    let unguarded = without_nan_guard(view, weights);
    let softmax = view.made_by(before_casts(view, unguarded.unwrap_or(weights), v), "Softmax")?;
    let logits = before_casts(view, softmax.input(0)?, v);
    if view.facts.dtype(logits).zip(view.facts.dtype(v)).is_some_and(|(a, b)| a != b) {
        return None;
    }
    // TorchScript exports `float16` attention with all after the first product in `float32`.
    let narrow_v = widened(view, v);
    let find = |value| match narrow_v.and(widened(view, value)) {
        Some(narrow) => Some((scores(view, narrow)?, narrow_v)),
        None => Some((scores(view, value)?, None)),
    };
    let ((Scores { product: [q, k], scale, divides }, narrow_v), mask) =
        match view.operands(logits, "Add") {
            Some(terms) => either_way(terms).find_map(|[a, mask]| Some((find(a)?, Some(mask))))?,
            None => (find(logits)?, None),
        };
    let spans_later_axes = softmax.operator.opset < 13;
    let axis = integer(softmax, "axis").unwrap_or(if spans_later_axes { 1 } else { -1 });
    let attributes = [
        ("divides", Attribute::Int(divides.into())),
        ("axis", Attribute::Int(axis)),
        ("spans_later_axes", Attribute::Int(spans_later_axes.into())),
        ("zeroes_nan", Attribute::Int(unguarded.is_some().into())),
    ];
    // PyTorch scales both q and k instead of their product.
    let [(q, q_factor), (k, k_factor)] =
        [q, k].map(|operand| match view.operands(operand, "Mul") {
            Some([unscaled, factor]) => (Some(unscaled), Some(factor)),
            None => (Some(operand), None),
        });
    let inputs = [q, k, narrow_v.or(Some(v)), scale, mask, q_factor, k_factor];
    let patch = Patch::fused("ScaledAttention", &inputs, attributes);
    Some(if narrow_v.is_some() { patch.then_cast(DataType::Float32) } else { patch })
}

/// The `float16` tensor that `value` is as `float32`.
fn widened(view: &View, value: ValueId) -> Option<ValueId> {
    let narrow = view.made_by(value, "Cast")?.input(0)?;
    let types = [view.facts.dtype(narrow)?, view.facts.dtype(value)?];
    (types == [DataType::Float16, DataType::Float32]).then_some(narrow)
}

/// Looks through casts between `float32` and the type of `v`: the kernel's softmax is in `float32`.
fn before_casts(view: &View, value: ValueId, v: ValueId) -> ValueId {
    let Some(own) = view.facts.dtype(v).filter(|dtype| dtype.is_float()) else { return value };
    let is_usual = |value| [Some(own), Some(DataType::Float32)].contains(&view.facts.dtype(value));
    let source =
        |value| view.made_by(value, "Cast")?.input(0).filter(|&x| is_usual(x) && is_usual(value));
    source(value).map_or(value, |first| source(first).unwrap_or(first))
}

/// The `x` of `Where(IsNaN(x), 0, x)`, which PyTorch writes for queries that see no key.
fn without_nan_guard(view: &View, value: ValueId) -> Option<ValueId> {
    let guard = view.made_by(value, "Where")?;
    let (zero, x) = (guard.input(1)?, guard.input(2)?);
    let is_zero = view.scalar(zero) == Some(0.0) && view.module.constant(zero)?.rank() <= 1;
    (is_zero && view.made_by(guard.input(0)?, "IsNaN")?.input(0) == Some(x)).then_some(x)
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
