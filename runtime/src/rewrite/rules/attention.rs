//! Recognises attention: `MatMul(Softmax(edits(MatMul(q, kᵀ))), v)`, where the edits scale, cap,
//! bias, mask and regroup the scores. The kernel decides, once shapes are known, whether one
//! dispatch can do it.

use std::collections::VecDeque;

use opweave_kernels::DataType;
use opweave_kernels::registry::Attribute;

use crate::graph::{Node, ValueId};
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::Replacement;

/// The position of the first input of a ScaledAttention that belongs to an edit.
pub(super) const FIRST_EDIT_OPERAND: usize = 6;
/// Keeps the search short: each edit may offer two ways back.
const MAX_EDITS: usize = 8;

/// A node between the first product and the softmax, as the kernel names it.
#[derive(Clone)]
struct Edit {
    name: &'static str,
    /// Its inputs other than the scores.
    operands: Vec<ValueId>,
}

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let [weights, v] = operands(node).filter(|_| node.is("MatMul"))?;
    let weights = before_casts(graph, weights, v);
    let reshape = graph.made_by(weights, "Reshape");
    let weights = before_casts(graph, reshape.map_or(Some(weights), |it| it.input(0))?, v);
    let unguarded = without_nan_guard(graph, weights);
    let softmax = graph.made_by(before_casts(graph, unguarded.unwrap_or(weights), v), "Softmax")?;
    let ([q, k], edits) = nearest_product(graph, before_casts(graph, softmax.input(0)?, v))?;
    // TorchScript exports `float16` attention with all after the first product in `float32`.
    let narrow_v = widened(graph, v).filter(|_| edits.iter().any(|edit| edit.name == "Widen"));
    let v = narrow_v.unwrap_or(v);
    if graph.facts.dtype(q).zip(graph.facts.dtype(v)).is_some_and(|(a, b)| a != b) {
        return None;
    }

    let spans_later_axes = softmax.operator.opset < 13;
    let axis = softmax.integer("axis").unwrap_or(if spans_later_axes { 1 } else { -1 });
    let attributes = [
        ("edits", Attribute::Texts(edits.iter().map(|edit| edit.name.into()).collect())),
        ("axis", Attribute::Int(axis)),
        ("spans_later_axes", Attribute::Int(spans_later_axes.into())),
        ("zeroes_nan", Attribute::Int(unguarded.is_some().into())),
        ("allowzero", Attribute::Int(reshape.is_some_and(allows_zero).into())),
    ];
    // PyTorch scales both q and k instead of their product.
    let [(q, q_factor), (k, k_factor)] =
        [q, k].map(|operand| match graph.operands(operand, "Mul") {
            Some([unscaled, factor]) => (Some(unscaled), Some(factor)),
            None => (Some(operand), None),
        });
    let weights_target = reshape.map_or(Some(None), |it| it.input(1).map(Some))?;
    let fixed: [_; FIRST_EDIT_OPERAND] = [q, k, Some(v), q_factor, k_factor, weights_target];
    let others = edits.into_iter().flat_map(|edit| edit.operands).map(Some);
    let inputs: Vec<_> = fixed.into_iter().chain(others).collect();
    let replacement = Replacement::fused("ScaledAttention", &inputs, attributes);
    Some(if narrow_v.is_some() { replacement.then_cast(DataType::Float32) } else { replacement })
}

/// The operands of the MatMul from which the fewest edits lead to `logits`, and those edits.
fn nearest_product(graph: &Upstream, logits: ValueId) -> Option<([ValueId; 2], Vec<Edit>)> {
    let mut candidates = VecDeque::from([(logits, Vec::new())]);
    while let Some((scores, edits)) = candidates.pop_front() {
        if let Some(product) = graph.operands(scores, "MatMul") {
            return Some((product, edits));
        }
        if edits.len() < MAX_EDITS {
            for (earlier, edit) in last_edits(graph, scores).unwrap_or_default() {
                candidates.push_back((earlier, [&[edit], &edits[..]].concat()));
            }
        }
    }
    None
}

/// Each way to see `scores` as an edit of earlier ones.
fn last_edits(graph: &Upstream, scores: ValueId) -> Option<Vec<(ValueId, Edit)>> {
    let node = graph.producer(scores)?;
    let edit = |name, of, operands: &[ValueId]| (of, Edit { name, operands: operands.to_vec() });
    let first = node.input(0)?;
    let operators = ["Add", "Mul", "Div", "Tanh", "Cast", "Where", "Reshape"];
    Some(match operators.into_iter().find(|operator| node.is(operator))? {
        name @ ("Add" | "Mul") => {
            either_way(operands(node)?).map(|[of, other]| edit(name, of, &[other])).collect()
        }
        "Div" => vec![edit("Div", first, &[node.input(1)?])],
        "Tanh" => vec![edit("Tanh", first, &[])],
        "Cast" => vec![edit("Widen", widened(graph, scores)?, &[])],
        "Where" => {
            let (then, otherwise) = (node.input(1)?, node.input(2)?);
            vec![edit("Keep", then, &[first, otherwise]), edit("Fill", otherwise, &[first, then])]
        }
        _ => {
            let name = if allows_zero(node) { "ReshapeAllowingZero" } else { "Reshape" };
            vec![edit(name, first, &[node.input(1)?])]
        }
    })
}

fn allows_zero(reshape: &Node) -> bool {
    reshape.integer("allowzero").is_some_and(|flag| flag != 0)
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
