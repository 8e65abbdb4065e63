//! What the runtime's rewrites put in place of PyTorch's indexing.

use crate::ops::tensor::gather::resolve;
use crate::ops::tensor::select::{non_zero, non_zero_coordinates};
use crate::primitives::invert_indices;
use crate::record::prelude::*;

/// `places` is the NonZero of `mask`.
#[kernel(domain = "opweave", since = 1, note = "a NonZero of an Expand that may change nothing")]
fn expanded_non_zero(
    cx: &mut Context,
    expanded: Tensor,
    mask: Tensor,
    places: Tensor,
) -> Result<Tensor> {
    if expanded.shape() == mask.shape() { Ok(places) } else { non_zero(cx, expanded) }
}

/// `others` is the NonZero of the inverse of `mask`.
#[kernel(domain = "opweave", since = 1, note = "a NonZero of a mask whose inverse is counted")]
fn remaining_non_zero(cx: &mut Context, mask: Tensor, others: Tensor) -> Result<Tensor> {
    let count = others.shape().last().and_then(|&taken| mask.shape().elements().checked_sub(taken));
    non_zero_coordinates(cx, &mask, count)
}

/// Replaces the slices of `data` along `axis` that the elements of `indices` name.
#[kernel(domain = "opweave", since = 1, note = "a ScatterND that takes all axes whole but one")]
fn scatter_along(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    #[attr] axis: i64,
) -> Result<Tensor> {
    let (axis, count) = (data.shape().axis(axis)?, indices.shape().elements());
    let shape = data.shape().with(axis, count);
    ensure!(*updates.shape() == shape, "the updates have shape {}, not {shape}", updates.shape());
    ensure!(updates.dtype() == data.dtype(), "cannot write {updates:?} into {data:?}");
    if shape.elements() == 0 {
        return Ok(data);
    }
    let targets = cx.reshape(&indices, [count])?;
    let targets = cx.map(resolve(&targets, &data, axis)?)?;
    let mut coordinates = Expr::coordinates(data.shape());
    if count == 1 {
        return cx.map(coordinates[axis].eq(targets).select(updates, data));
    }
    let last = invert_indices(cx, targets, data.shape()[axis])?;
    coordinates[axis] = last.padded_rank(0, data.rank() - 1 - axis).expr();
    cx.map(coordinates[axis].ge(0).select(updates.at(&coordinates), data))
}
