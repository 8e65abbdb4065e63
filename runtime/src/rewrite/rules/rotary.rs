//! Recognises rotary position embedding: `x * cos + turned * sin`, where `turned` has `(-b, a)`
//! for each pair `(a, b)` along the last axis of `x`.

use opweave_kernels::DataType;
use opweave_kernels::registry::Attribute;

use super::facts::{place, span};
use super::pattern::{Patch, View, either_way, integer, operands};
use crate::graph::{Node, ValueId};

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    if node.is("Concat") {
        return with_unturned_rest(view, node);
    }
    either_way(operands(node).filter(|_| node.is("Add"))?).find_map(|[straight, crossed]| {
        let straight = view.operands(straight, "Mul")?;
        either_way(view.operands(crossed, "Mul")?).find_map(|[turned, sin]| {
            let by_halves = swapped_halves(view, turned);
            let x = by_halves.or_else(|| swapped_neighbours(view, turned))?;
            let [_, cos] = either_way(straight).find(|&[own, _]| own == x)?;
            let is_float = view.facts.dtype(x).is_some_and(DataType::is_float);
            is_float.then(|| rotate([x, cos, sin], by_halves.is_none(), width(view, x)))?
        })
    })
}

fn rotate(inputs: [ValueId; 3], interleaved: bool, width: Option<i64>) -> Option<Patch> {
    let attributes =
        [("interleaved", Attribute::Int(interleaved.into())), ("width", Attribute::Int(width?))];
    Some(Patch::fused("Rotate", &inputs.map(Some), attributes))
}

/// The `x` for which `value` is `Concat(-x[..., half:], x[..., :half])`.
fn swapped_halves(view: &View, value: ValueId) -> Option<ValueId> {
    let [negated, first] = joined_last(view, view.made_by(value, "Concat")?)?;
    let (x, half) = (Part::of(view, first)?.whole, width(view, first)?);
    let part = |start| Some(Part { whole: x, start, step: 1, length: half });
    let second = view.made_by(negated, "Neg")?.input(0)?;
    let fits = Part::of(view, first) == part(0) && Part::of(view, second) == part(half);
    (fits && width(view, x) == half.checked_mul(2)).then_some(x)
}

/// The `x` for which `value` is `stack((-x[..., 1::2], x[..., ::2]), -1)` in the shape of `x`.
fn swapped_neighbours(view: &View, value: ValueId) -> Option<ValueId> {
    let stack = view.made_by(view.made_by(value, "Reshape")?.input(0)?, "Concat")?;
    let [negated, even] = joined_last(view, stack)?.map(|column| {
        let unsqueeze = view.made_by(column, "Unsqueeze")?;
        let [axis] = view.facts.list(unsqueeze, "axes", 1)?[..] else { return None };
        unsqueeze.input(0).filter(|_| is_last(view, column, axis))
    });
    let (even, odd) = (even?, view.made_by(negated?, "Neg")?.input(0)?);
    let (x, half) = (Part::of(view, even)?.whole, width(view, even)?);
    let part = |start| Some(Part { whole: x, start, step: 2, length: half });
    let fits = Part::of(view, even) == part(0) && Part::of(view, odd) == part(1);
    let keeps_shape = view.facts.shape(value) == view.facts.shape(x);
    (fits && keeps_shape && width(view, x) == half.checked_mul(2)).then_some(x)
}

/// `Concat(Rotate(x[..., :width]), x[..., width:])`, as in Phi and GPT-NeoX.
fn with_unturned_rest(view: &View, concat: &Node) -> Option<Patch> {
    let [turned, rest] = joined_last(view, concat)?;
    let rotation = view.producer(turned).filter(|node| node.is_fused("Rotate"))?;
    let (front, rest) = (Part::of(view, rotation.input(0)?)?, Part::of(view, rest)?);
    let (x, turned_width) = (front.whole, integer(rotation, "width")?);
    let length = width(view, x)? - turned_width;
    let fits = front == Part { whole: x, start: 0, step: 1, length: turned_width }
        && rest == Part { whole: x, start: turned_width, step: 1, length };
    let inputs = [x, rotation.input(1)?, rotation.input(2)?];
    rotate(inputs, integer(rotation, "interleaved")? != 0, fits.then_some(turned_width))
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
    fn of(view: &View, value: ValueId) -> Option<Self> {
        let node = view.producer(value)?;
        let (whole, length) = (node.input(0)?, width(view, value)?);
        let (axis, start, step) = if node.is("Split") {
            let earlier = node.outputs.iter().take_while(|&&output| output != Some(value));
            let widths = earlier.map(|&output| width(view, output?));
            let start = widths.into_iter().try_fold(0_i64, |sum, width| sum.checked_add(width?))?;
            (integer(node, "axis").unwrap_or(0), start, 1)
        } else {
            let cut = view.cut(value)?;
            (cut.axis, span(cut.start, i64::MAX, width(view, whole)?).start, cut.step)
        };
        is_last(view, whole, axis).then_some(Self { whole, start, step, length })
    }
}

/// The operands of a Concat of two along their last axis.
fn joined_last(view: &View, concat: &Node) -> Option<[ValueId; 2]> {
    let [first, second] = operands(concat).filter(|_| concat.inputs.len() == 2)?;
    is_last(view, first, integer(concat, "axis")?).then_some([first, second])
}

fn is_last(view: &View, value: ValueId, axis: i64) -> bool {
    let rank = view.facts.shape(value).map_or(0, <[_]>::len);
    place(axis, rank).is_some_and(|axis| axis + 1 == rank)
}

/// The size of the last axis.
fn width(view: &View, value: ValueId) -> Option<i64> {
    view.facts.shape(value)?.last()?.fixed()
}
