//! Appends to a tensor that the caller feeds back from run to run, without copying its past.

use crate::ir::{Appending, BufferId, BufferSpec, Headroom, Source, Template, builtin};
use crate::record::prelude::*;
use crate::types::bucket;

static APPEND: Template = builtin!("tensor", "append");

/// A tensor with headroom is read back by one copy for each run of adjacent elements.
const MAX_RUNS: usize = 1 << 12;

/// `past` followed by `new` along `axis`, with headroom for more. Their other sizes are equal.
///
/// `None` unless `past` is an input that may grow. If a shader finds that `holds` is false, the
/// run starts again with no such inputs.
pub(crate) fn append(
    cx: &mut Context,
    past: &Tensor,
    new: &Tensor,
    axis: usize,
    holds: Option<Expr>,
) -> Result<Option<Tensor>> {
    let Source::Device(input) = past.source else { return Ok(None) };
    let BufferSpec { dtype, elements, headroom: old, appending } = cx.buffers[input.index()];
    let own = old.filter(|old| old.axis == axis && old.describes(&past.layout, elements));
    let may_grow = match appending {
        Appending::Moves(axes) => axes.contains(axis),
        Appending::Claimed => own.is_some(),
        Appending::Plain | Appending::Extends(_) => false,
    };
    let (start, added) = (past.shape()[axis], new.shape()[axis]);
    let length = start.saturating_add(added);
    let shape = past.shape().with(axis, length).varying_at(axis);
    let roomy = Headroom { axis, length, capacity: capacity(&shape, axis) };
    if !may_grow || new.source == past.source || !fits(cx, roomy, &shape, past.dtype()) {
        return Ok(None);
    }

    let extended = Appending::Extends(input);
    let is_free = appending == Appending::Claimed
        && cx.buffers.iter().all(|buffer| buffer.appending != extended);
    let (buffer, headroom) = match own.filter(|own| is_free && length < own.capacity) {
        Some(own) => {
            let headroom = Headroom { length, ..own };
            let buffer =
                BufferSpec { dtype, elements, headroom: Some(headroom), appending: extended };
            (cx.add_buffer(buffer), headroom)
        }
        None => {
            let plain = BufferSpec::of(&roomy.whole(&shape), past.dtype())?;
            let buffer = cx.add_buffer(BufferSpec { headroom: Some(roomy), ..plain });
            write(cx, past.expr(), buffer, roomy, 0)?;
            (buffer, roomy)
        }
    };
    write(cx, holds.map_or(new.expr(), |holds| new.expr().assume(holds)), buffer, headroom, start)?;
    let (layout, source) = (headroom.layout(&shape), Source::Device(buffer));
    Ok(Some(Tensor::new(past.dtype(), layout, source)))
}

/// The items to make room for. Moving to a larger buffer takes as long as several tokens do.
fn capacity(shape: &Shape, axis: usize) -> usize {
    const LEAST_ITEMS: usize = 256;
    /// Unless those would be more elements than this.
    const MAX_SPARE: usize = 1 << 19;
    /// From so many elements on, a cache grows by at most a quarter.
    const LARGE: usize = 1 << 22;

    let item = bucket(shape.with(axis, 1).elements().max(1));
    // A full buffer would read as a dense one, and so need other shaders.
    let least = shape[axis].saturating_add(1);
    let doubled = bucket(least).max((MAX_SPARE / item).min(LEAST_ITEMS));
    let is_large = doubled.saturating_mul(item) >= LARGE;
    if is_large { least.next_multiple_of(doubled.div_ceil(8)) } else { doubled }
}

/// Whether items are whole quads of whole bytes, and one binding spans them all.
fn fits(cx: &Context, headroom: Headroom, shape: &Shape, dtype: DataType) -> bool {
    let (runs, item) = headroom.split(shape);
    let elements = headroom.whole(shape).elements();
    let is_bindable = |bytes| bytes as u64 <= cx.capabilities.binding_size;
    dtype.fits_gpu_buffer()
        && dtype.bits() >= Some(8)
        && runs <= MAX_RUNS
        && item % 4 == 0
        && i32::try_from(elements).is_ok()
        && dtype.size_in_bytes(elements).is_some_and(is_bindable)
}

/// Stores the items of `x` from the item `start` on.
fn write(
    cx: &mut Context,
    x: Expr,
    buffer: BufferId,
    headroom: Headroom,
    start: usize,
) -> Result<()> {
    let (runs, item) = headroom.split(x.shape());
    let run = x.shape()[headroom.axis] * item;
    let [] = (cx.dispatch(&APPEND))
        .uniform("run", run)
        .uniform("pitch", headroom.capacity * item)
        .uniform("start", start * item)
        .input("x", x)
        .quads(true)
        .streamed()
        .overwrite("y", buffer)
        .quads(true)
        .threads(runs * run / 4)
        .run()?;
    Ok(())
}
