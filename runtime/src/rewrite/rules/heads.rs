//! Takes into a recognised attention what a decoder does to its cache on the way there: repeating
//! the heads of the keys and values, transposing the keys, and cutting the mask to their number.
//!
//! The cache is then never copied, and one node of the layer depends on its length.

use opweave_kernels::DataType;
use opweave_kernels::registry::Attribute;

use super::attention::FIRST_EDIT_OPERAND;
use crate::graph::{Node, ValueId};
use crate::rewrite::facts::Size;
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::{Operand, Replacement};

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let has_four_axes = |value| graph.facts.shape(value).is_some_and(|shape| shape.len() == 4);
    if !node.is_fused("ScaledAttention") || node.input(5).is_some() {
        return None;
    }
    let Edits { scale, softcap, mask } = Edits::of(graph, node)?;
    match node.integer("axis")? {
        -1 => {}
        3 if mask.is_none_or(has_four_axes) => {}
        _ => return None,
    }
    let (q, q_factor) = unscaled(graph, node.input(0)?, node.input(3))?;
    let (transposed_k, k_factor) = unscaled(graph, node.input(1)?, node.input(4))?;
    let (k, v) = (untransposed(graph, transposed_k)?, node.input(2)?);
    let scale = Some((scale * q_factor * k_factor) as f32).filter(|scale| scale.is_normal())?;
    let is_float = matches!(graph.facts.dtype(q)?, DataType::Float32 | DataType::Float16);
    if !is_float || ![q, k, v].into_iter().all(has_four_axes) {
        return None;
    }

    let mut attributes =
        vec![("scale", Attribute::Float(scale)), ("softcap", Attribute::Float(softcap))];
    attributes.push(("zeroes_nan", node.attribute("zeroes_nan")?.clone()));
    let (replacement, mask) =
        match mask.and_then(|mask| uncut(graph, mask, &graph.facts.shape(k)?[2])) {
            Some((replacement, whole, axis)) => {
                attributes.push(("cut_axis", Attribute::Int(axis)));
                (replacement, whole)
            }
            None => (Replacement::default(), Operand::Value(mask)),
        };
    let (k, v) = match (Repeated::of(graph, k), Repeated::of(graph, v)) {
        (Some(k), Some(v)) if k.allowzero == v.allowzero => (k, v),
        _ => (Repeated::not(k), Repeated::not(v)),
    };
    attributes.push(("allowzero", Attribute::Int(k.allowzero)));
    let operands = [q, k.original, v.original].map(|operand| Operand::Value(Some(operand)));
    let shapes = [k.expansion, k.target, v.expansion, v.target].map(Operand::Value);
    let inputs = operands.into_iter().chain([mask]).chain(shapes);
    Some(replacement.then_fused("GroupedAttention", inputs, attributes))
}

/// The edits of a ScaledAttention as GroupedAttention takes them: a scale, a cap, then a mask.
struct Edits {
    scale: f64,
    /// Zero if there is no cap.
    softcap: f32,
    mask: Option<ValueId>,
}

impl Edits {
    fn of(graph: &Upstream, node: &Node) -> Option<Self> {
        let Attribute::Texts(names) = node.attribute("edits")? else { return None };
        let mut operands = node.inputs.iter().skip(FIRST_EDIT_OPERAND).flatten().copied();
        let (mut multiplier, mut inside_tanh, mut mask) = (1.0, None, None);
        for name in names {
            match name.as_str() {
                "Widen" => {}
                _ if mask.is_some() => return None,
                "Mul" => multiplier *= factor(graph, operands.next()?)?,
                "Div" => multiplier /= factor(graph, operands.next()?)?,
                "Tanh" if inside_tanh.is_none() => {
                    inside_tanh = Some(std::mem::replace(&mut multiplier, 1.0));
                }
                "Add" => mask = operands.next(),
                _ => return None,
            }
        }
        let softcap = match inside_tanh {
            Some(_) => Some(multiplier.abs() as f32).filter(|softcap| softcap.is_normal())?,
            None => 0.0,
        };
        Some(Self { scale: multiplier * inside_tanh.unwrap_or(1.0), softcap, mask })
    }
}

/// A constant that adds no axes to attention's operands.
fn factor(graph: &Upstream, value: ValueId) -> Option<f64> {
    graph.scalar(value).filter(|_| graph.module.constant(value).is_some_and(|it| it.rank() <= 4))
}

/// The product of `x` and `multiplier`, as a tensor and a number.
fn unscaled(graph: &Upstream, x: ValueId, multiplier: Option<ValueId>) -> Option<(ValueId, f64)> {
    let Some(multiplier) = multiplier else { return Some((x, 1.0)) };
    either_way([x, multiplier]).find_map(|[x, multiplier]| Some((x, factor(graph, multiplier)?)))
}

/// The tensor of four axes that `value` is with the last two swapped.
fn untransposed(graph: &Upstream, value: ValueId) -> Option<ValueId> {
    let permuted = |value, order: &[i64]| {
        let node = graph.made_by(value, "Transpose")?;
        node.input(0).filter(|_| graph.facts.list(node, "perm", 1).as_deref() == Some(order))
    };
    // PyTorch's dynamo exporter merges the leading axes for the transposition.
    permuted(value, &[0, 1, 3, 2]).or_else(|| {
        let outer = graph.made_by(value, "Reshape")?;
        let inner = graph.made_by(permuted(outer.input(0)?, &[0, 2, 1])?, "Reshape")?;
        let x = inner.input(0)?;
        let [batch, heads, length, size] = graph.facts.shape(x)? else { return None };
        let fits = graph.target(inner)?.get(1..)?.iter().eq([length, size])
            && graph.target(outer)?.iter().eq([batch, heads, size, length]);
        fits.then_some(x)
    })
}

/// `Reshape(Expand(Unsqueeze(original, 2), expansion), target)`.
struct Repeated {
    original: ValueId,
    expansion: Option<ValueId>,
    /// `None` if it is known to merge the new axis with the heads. The kernel checks any other.
    target: Option<ValueId>,
    allowzero: i64,
}

impl Repeated {
    fn not(original: ValueId) -> Self {
        Self { original, expansion: None, target: None, allowzero: 0 }
    }

    fn of(graph: &Upstream, value: ValueId) -> Option<Self> {
        let reshape = graph.made_by(value, "Reshape")?;
        let [expanded, target] = operands(reshape)?;
        let [unsqueezed, expansion] = graph.operands(expanded, "Expand")?;
        let unsqueeze = graph.made_by(unsqueezed, "Unsqueeze")?;
        let ([2 | -3], [_, _, _, _, _], [batch, groups, members, length, size]) = (
            &graph.facts.list(unsqueeze, "axes", 1)?[..],
            graph.facts.shape(unsqueezed)?,
            graph.facts.shape(expanded)?,
        ) else {
            return None;
        };
        let heads = groups.fixed().zip(members.fixed()).and_then(|(a, b)| a.checked_mul(b));
        let merges = heads.zip(graph.target(reshape)).is_some_and(|(heads, target)| {
            target.iter().eq([batch, &Size::Fixed(heads), length, size])
        });
        Some(Self {
            original: unsqueeze.input(0)?,
            expansion: Some(expansion),
            target: (!merges).then_some(target),
            allowzero: reshape.integer("allowzero").unwrap_or(0),
        })
    }
}

/// For a mask that is the first `keys` items of another: that other, with the nodes that compute
/// it, and the axis of the cut. All layers then share one mask.
fn uncut(graph: &Upstream, mask: ValueId, keys: &Size) -> Option<(Replacement, Operand, i64)> {
    let front = |value| {
        let cut = graph.cut(value).filter(|cut| (cut.start, cut.step) == (0, 1))?;
        graph.facts.elements(cut.end)?.iter().eq([keys]).then_some((cut.whole, cut.axis))
    };
    let Some(choice) = graph.made_by(mask, "Where") else {
        let (whole, axis) = front(mask)?;
        return Some((Replacement::default(), Operand::Value(Some(whole)), axis));
    };
    let (whole, axis) = front(choice.input(0)?)?;
    let is_single = |side: Option<ValueId>| {
        let constant = side.and_then(|side| graph.module.constant(side));
        constant.is_some_and(|it| it.rank() <= 1 && it.shape().elements() == 1)
    };
    let inputs = [Some(whole), choice.input(1), choice.input(2)];
    let replacement = Replacement::default().then("Where", inputs.map(Operand::Value));
    inputs[1..].iter().copied().all(is_single).then_some((replacement, Operand::Previous, axis))
}
