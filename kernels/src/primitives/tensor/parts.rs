//! Cuts a weight that is larger than a binding into parts, which are uploaded and read one by one.
//!
//! Whether a weight is cut does not depend on the inputs, or it would be uploaded in both ways.

use crate::ir::Source;
use crate::record::prelude::*;

/// Keeps the rows of a part aligned for the widest loads.
const ALIGNMENT: usize = 8;

/// `weight` in parts along `axis`, if it is a weight that takes more than `pages` bindings.
///
/// A part fits one binding unless a single item of the axis does not. Like a
/// [`packed`](Context::packed) tensor, it is only fit to be read by a shader.
pub(crate) fn cut_weight(
    cx: &Context,
    weight: &Tensor,
    axis: usize,
    pages: usize,
) -> Result<Option<Vec<Tensor>>> {
    let Source::Host(data) = &weight.source else { return Ok(None) };
    let is_large = cx.pages().of(&weight.source) > pages && weight.dtype().fits_gpu_buffer();
    // The parts of a broadcast would store every repetition.
    let is_stored = (1..=data.elements()).contains(&weight.shape().elements());
    if !is_large || !is_stored {
        return Ok(None);
    }

    let length = weight.shape()[axis];
    let item_bits =
        (weight.shape().elements() / length) as u64 * weight.dtype().bits().unwrap_or(8) as u64;
    let most = (cx.capabilities.binding_size * 8 / item_bits).clamp(1, length as u64) as usize;
    let step = if (ALIGNMENT..length).contains(&most) { most - most % ALIGNMENT } else { most };
    let part = |first: usize| {
        let view = weight.narrow(axis, first, step.min(length - first))?;
        let part = |source| Tensor::dense(view.shape().clone(), view.dtype(), source);
        view.packed_source().map(part).transpose()
    };
    (0..length).step_by(step).map(part).collect()
}

/// Computes `data.at(coordinates)`, where the coordinate along `axis` is an `int32` within it.
pub(crate) fn gather_along(
    cx: &mut Context,
    data: &Tensor,
    mut coordinates: Vec<Expr>,
    axis: usize,
) -> Result<Tensor> {
    let Some(parts) = cut_weight(cx, data, axis, pages_of_table(cx))? else {
        return cx.map(data.at(&coordinates));
    };
    let index = cx.map(&coordinates[axis])?.expr();
    coordinates[axis] = index.clone();
    let mut gathered = cx.map(parts[0].at(&coordinates))?;
    let mut start = parts[0].shape()[axis];
    for part in &parts[1..] {
        coordinates[axis] = &index - start;
        gathered = cx.map(index.lt(start).select(gathered, part.at(&coordinates)))?;
        start += part.shape()[axis];
    }
    Ok(gathered)
}

/// The item at `index` along `axis`: a view, unless its readers could not bind all of `data`.
pub(crate) fn gather_item(
    cx: &mut Context,
    data: &Tensor,
    axis: usize,
    index: usize,
) -> Result<Tensor> {
    let item = data.narrow(axis, index, 1)?;
    let fits = cx.pages().of_elements(item.dtype(), item.shape().elements()) == 1;
    match cut_weight(cx, &item, axis, pages_of_table(cx))?.as_deref() {
        Some([part]) if fits => cx.copy(&part.pick(axis, 0)?),
        _ => item.pick(axis, 0),
    }
}

/// A gather from pages reads less than one from parts, but it must leave room for its result.
fn pages_of_table(cx: &Context) -> usize {
    cx.capabilities.storage_buffers / 4
}
