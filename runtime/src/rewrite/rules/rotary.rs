//! Recognises rotary position embedding: `x * cos + turned * sin`, where `turned` has `(-b, a)`
//! for each pair `(a, b)` along the last axis of `x`.

use opweave_kernels::DataType;
use opweave_kernels::registry::Attribute;

use crate::graph::{Node, ValueId};
use crate::rewrite::facts::{place, span};
use crate::rewrite::pattern::{Upstream, either_way, operands};
use crate::rewrite::replacement::Replacement;

/// Finding a part's start takes time for each part before it.
const MAX_PARTS: usize = 16;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    if node.is("Concat") {
        return with_unturned_rest(graph, node);
    }
    either_way(operands(node).filter(|_| node.is("Add"))?).find_map(|[straight, crossed]| {
        let straight = graph.operands(straight, "Mul")?;
        either_way(graph.operands(crossed, "Mul")?).find_map(|[turned, sin]| {
            let by_halves = swapped_halves(graph, turned);
            let x = by_halves.or_else(|| swapped_neighbours(graph, turned))?;
            let [_, cos] = either_way(straight).find(|&[own, _]| own == x)?;
            let is_float = graph.facts.dtype(x).is_some_and(DataType::is_float);
            is_float.then(|| rotate([x, cos, sin], by_halves.is_none(), width(graph, x)))?
        })
    })
}

fn rotate(inputs: [ValueId; 3], interleaved: bool, width: Option<i64>) -> Option<Replacement> {
    let attributes =
        [("interleaved", Attribute::Int(interleaved.into())), ("width", Attribute::Int(width?))];
    Some(Replacement::fused("Rotate", &inputs.map(Some), attributes))
}

/// The `x` for which `value` is `Concat(-x[..., half:], x[..., :half])`.
fn swapped_halves(graph: &Upstream, value: ValueId) -> Option<ValueId> {
    let [negated, first] = joined_last(graph, graph.made_by(value, "Concat")?)?;
    let (x, half) = (Part::of(graph, first)?.whole, width(graph, first)?);
    let part = |start| Some(Part { whole: x, start, step: 1, length: half });
    let second = graph.made_by(negated, "Neg")?.input(0)?;
    let fits = Part::of(graph, first) == part(0) && Part::of(graph, second) == part(half);
    (fits && width(graph, x) == half.checked_mul(2)).then_some(x)
}

/// The `x` for which `value` is `stack((-x[..., 1::2], x[..., ::2]), -1)` in the shape of `x`.
fn swapped_neighbours(graph: &Upstream, value: ValueId) -> Option<ValueId> {
    let stack = graph.made_by(graph.made_by(value, "Reshape")?.input(0)?, "Concat")?;
    let [negated, even] = joined_last(graph, stack)?.map(|column| {
        let unsqueeze = graph.made_by(column, "Unsqueeze")?;
        let [axis] = graph.facts.list(unsqueeze, "axes", 1)?[..] else { return None };
        unsqueeze.input(0).filter(|_| is_last(graph, column, axis))
    });
    let (even, odd) = (even?, graph.made_by(negated?, "Neg")?.input(0)?);
    let (x, half) = (Part::of(graph, even)?.whole, width(graph, even)?);
    let part = |start| Some(Part { whole: x, start, step: 2, length: half });
    let fits = Part::of(graph, even) == part(0) && Part::of(graph, odd) == part(1);
    let keeps_shape = graph.facts.shape(value) == graph.facts.shape(x);
    (fits && keeps_shape && width(graph, x) == half.checked_mul(2)).then_some(x)
}

/// `Concat(Rotate(x[..., :width]), x[..., width:])`, as in Phi and GPT-NeoX.
fn with_unturned_rest(graph: &Upstream, concat: &Node) -> Option<Replacement> {
    let [turned, rest] = joined_last(graph, concat)?;
    let rotation = graph.producer(turned).filter(|node| node.is_fused("Rotate"))?;
    let (front, rest) = (Part::of(graph, rotation.input(0)?)?, Part::of(graph, rest)?);
    let (x, turned_width) = (front.whole, rotation.integer("width")?);
    let length = width(graph, x)? - turned_width;
    let fits = front == Part { whole: x, start: 0, step: 1, length: turned_width }
        && rest == Part { whole: x, start: turned_width, step: 1, length };
    let inputs = [x, rotation.input(1)?, rotation.input(2)?];
    rotate(inputs, rotation.integer("interleaved")? != 0, fits.then_some(turned_width))
}

/// Evenly spaced items along the last axis of `whole`.
#[derive(PartialEq)]
struct Part {
    whole: ValueId,
    start: i64,
    step: i64,
    length: i64,
}

impl Part {
    fn of(graph: &Upstream, value: ValueId) -> Option<Self> {
        let node = graph.producer(value)?;
        let (whole, length) = (node.input(0)?, width(graph, value)?);
        let (axis, start, step) = if node.is("Split") && node.outputs.len() <= MAX_PARTS {
            let earlier = node.outputs.iter().take_while(|&&output| output != Some(value));
            let widths = earlier.map(|&output| width(graph, output?));
            let start = widths.into_iter().try_fold(0_i64, |sum, width| sum.checked_add(width?))?;
            (node.integer("axis").unwrap_or(0), start, 1)
        } else {
            let cut = graph.cut(value)?;
            (cut.axis, span(cut.start, i64::MAX, width(graph, whole)?).start, cut.step)
        };
        is_last(graph, whole, axis).then_some(Self { whole, start, step, length })
    }
}

/// The operands of a Concat of two along their last axis.
fn joined_last(graph: &Upstream, concat: &Node) -> Option<[ValueId; 2]> {
    let [first, second] = operands(concat).filter(|_| concat.inputs.len() == 2)?;
    is_last(graph, first, concat.integer("axis")?).then_some([first, second])
}

fn is_last(graph: &Upstream, value: ValueId, axis: i64) -> bool {
    let rank = graph.facts.shape(value).map_or(0, <[_]>::len);
    place(axis, rank).is_some_and(|axis| axis + 1 == rank)
}

/// The size of the last axis.
fn width(graph: &Upstream, value: ValueId) -> Option<i64> {
    graph.facts.shape(value)?.last()?.fixed()
}
