//! Joins tensors along an axis.

use crate::ir::{Template, builtin};
use crate::primitives::Appendix;
use crate::record::prelude::*;
use crate::types::{Layout, Origin};

static CONCAT: Template = builtin!("tensor", "concat");

/// A map reads every operand for every element, so many are joined in stages.
const MAX_OPERANDS: usize = 4;
/// What the template calls its operands.
const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
/// A smaller result gains more from being a map, which fuses with what reads it.
const LEAST_COPIED: usize = 1 << 18;

/// Joins tensors that differ only in their size along `axis`.
pub(crate) fn concat(cx: &mut Context, tensors: &[Tensor], axis: i64) -> Result<Tensor> {
    // Exporters write an empty operand with any shape.
    let filled: Vec<&Tensor> = tensors.iter().filter(|x| x.shape().elements() > 0).collect();
    let Some(first) = filled.first().copied().or(tensors.first()) else {
        bail!("there is nothing to join")
    };
    let axis = first.shape().axis(axis)?;
    let matches = |x: &Tensor| {
        x.rank() == first.rank() && x.shape().with(axis, 0) == first.shape().with(axis, 0)
    };
    let mut total = 0_usize;
    for x in tensors {
        let fits = x.dtype() == first.dtype() && (matches(x) || x.shape().elements() == 0);
        ensure!(fits, "cannot join {first:?} and {x:?} along axis {axis}");
        total = total.saturating_add(if matches(x) { x.shape()[axis] } else { 0 });
    }
    let shape = first.shape().with(axis, total).checked()?;
    let pair = match (tensors, &filled[..]) {
        (_, &[past, new]) => Some((past, new)),
        // A cache that starts empty.
        ([past, new], [_]) if *past.shape() == first.shape().with(axis, 0) => Some((past, new)),
        _ => None,
    };
    if let Some((past, new)) = pair
        && let Some(appended) = Appendix::behind(past, axis).write(cx, past, new, None)?
    {
        return Ok(appended);
    }
    match filled[..] {
        [] => Tensor::empty(shape, first.dtype()),
        [only] => Ok(only.clone()),
        _ => join(cx, &filled, axis, shape),
    }
}

fn join(cx: &mut Context, tensors: &[&Tensor], axis: usize, shape: Shape) -> Result<Tensor> {
    let is_small = shape.elements() <= cx.host_limit && tensors.iter().all(|x| x.is_known());
    let sources = tensors.iter().map(|x| &x.source);
    if is_small || cx.leaves_to_host(tensors[0].dtype(), shape.elements(), sources) {
        return join_on_host(cx, tensors, axis, shape);
    }
    let varies = tensors.iter().any(|x| x.shape().origin(axis) != Origin::FIXED);
    let marked = |joined: Tensor| {
        if varies { joined.varying_as(&shape.clone().varying_at(axis)) } else { joined }
    };
    if let Some(joined) = copy_quads(cx, tensors, axis, &shape)? {
        return Ok(marked(joined));
    }
    if tensors.len() > MAX_OPERANDS {
        let tensors: Vec<Tensor> = tensors.iter().copied().cloned().collect();
        let groups = tensors.chunks(tensors.len().div_ceil(MAX_OPERANDS));
        let joined: Vec<_> =
            groups.map(|group| concat(cx, group, axis as i64)).collect::<Result<_>>()?;
        return concat(cx, &joined, axis as i64);
    }

    let mut coordinates = Expr::coordinates(&shape);
    let position = coordinates[axis].clone();
    let mut joined = tensors[0].at(&coordinates);
    let mut start = tensors[0].shape()[axis];
    for x in &tensors[1..] {
        coordinates[axis] = &position - start;
        joined = position.lt(start).select(joined, x.at(&coordinates));
        start += x.shape()[axis];
    }
    cx.map(joined).map(marked)
}

/// Reads each element once, and four at a time. `None` unless the result is large, and the operands
/// are floats that have whole quads from `axis` on, in the order that the largest lies in memory.
fn copy_quads(
    cx: &mut Context,
    tensors: &[&Tensor],
    axis: usize,
    shape: &Shape,
) -> Result<Option<Tensor>> {
    let (dtype, pages) = (tensors[0].dtype(), cx.pages());
    let capacity = |x: &&Tensor| cx.capacity(x.shape(), 0..x.rank());
    let suits = dtype.widened() == DataType::Float32
        && dtype.bits() >= Some(16)
        && tensors.len() <= NAMES.len()
        && tensors.iter().map(capacity).fold(0, usize::saturating_add) >= LEAST_COPIED
        && pages.of_elements(dtype, shape.elements()) == 1
        && tensors.iter().all(|x| pages.of(&x.source) <= 1);
    let largest = tensors.iter().rev().max_by_key(|x| x.shape().elements());
    let Some(order) = largest.filter(|_| suits).map(|x| x.layout.memory_order()) else {
        return Ok(None);
    };
    let inner = order.iter().skip_while(|&&other| other != axis);
    let width = |x: &&Tensor| inner.clone().map(|&axis| x.shape()[axis]).product();
    let widths: Vec<usize> = tensors.iter().map(width).collect();
    if widths.iter().any(|width| width % 4 != 0) {
        return Ok(None);
    }

    let mut dispatch = cx.dispatch(&CONCAT).list("widths", &widths).joins_rows(&widths);
    for (x, name) in tensors.iter().zip(NAMES) {
        dispatch = dispatch.input(name, x.permute(&order)?).quads(true).streamed();
    }
    let [joined] = dispatch
        .divisor("width", widths.iter().sum::<usize>())
        .output("y", [shape.elements()], dtype)
        .quads(true)
        .threads(shape.elements() / 4)
        .run()?;
    Ok(Some(joined.with_layout(Layout::ordered(shape.clone(), order.into_iter()))))
}

fn join_on_host(
    cx: &mut Context,
    tensors: &[&Tensor],
    axis: usize,
    shape: Shape,
) -> Result<Tensor> {
    let dtype = tensors[0].dtype();
    if axis == 0 && tensors.iter().all(|x| x.is_known()) {
        return Tensor::on_host(shape, cx.joined_data(dtype, tensors)?);
    }
    let parts = tensors.iter().map(|x| cx.read(x)?.move_axis(axis as i64, 0));
    let parts: Vec<_> = parts.collect::<Result<_>>()?;
    let data = cx.joined_data(dtype, &parts.iter().collect::<Vec<_>>())?;
    let axis_first = Shape::join([&shape[axis..=axis], &shape[..axis], &shape[axis + 1..]]);
    Tensor::on_host(axis_first, data)?.move_axis(0, axis as i64)
}
