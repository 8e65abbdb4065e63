//! Finds the first few elements of long rows without sorting the others.

use crate::ir::{Template, builtin};
use crate::record::prelude::*;
use crate::types::bucket;

static SELECT: Template = builtin!("order", "select");

const THREADS: usize = 256;
/// The keys that a thread holds in registers.
const MAX_ITEMS: usize = 32;
/// One workgroup sorts what is kept by comparing all pairs.
const MAX_KEPT: usize = 1024;
/// Up to this length, merging takes at most three short passes.
const MAX_MERGED: usize = 512;

/// Whether [`select`] is the faster way to `keep` so many of the last axis of `x`.
pub(super) fn suits(cx: &Context, x: &Tensor, keep: usize) -> bool {
    let capacity = cx.capacity(x.shape(), [x.rank() - 1]);
    x.dtype().bits() <= Some(32)
        && capacity > MAX_MERGED
        && keep <= MAX_KEPT.min(THREADS.max(capacity / 4))
}

/// The `int32` positions of the `keep` smallest, or else largest, of each row of 32-bit `keys`, as
/// `[rows, keep]`. They are sorted, and equal keys stay in the order of their positions.
pub(super) fn select(
    cx: &mut Context,
    mut keys: Expr,
    is_descending: bool,
    keep: usize,
) -> Result<Tensor> {
    let axis = keys.shape().rank() - 1;
    let (mut count, mut capacity) = (keys.shape()[axis], cx.capacity(keys.shape(), [axis]));
    let rows = keys.shape().elements() / count;
    let mut positions = Tensor::indices([count])?.broadcast_to(keys.shape())?;
    let sign = if keys.dtype() == DataType::Int32 { 1_u32 << 31 } else { 0 };
    let mut flip = if is_descending { !sign } else { sign };
    loop {
        // The rounds follow the capacity, so that all lengths of a bucket have the same.
        let items = bucket(capacity.max(count).div_ceil(THREADS)).min(MAX_ITEMS);
        let chunk = THREADS * items;
        let survivors = |count: usize| count / chunk * keep + (count % chunk).min(keep);
        let (chunks, kept_count) = (count.div_ceil(chunk), survivors(count));
        let is_last = capacity.max(count) <= chunk;
        let dispatch = (cx.dispatch(&SELECT))
            .constant("items", items)
            .constant("sorts", is_last)
            .uniform("count", count)
            .uniform("chunks", chunks)
            .uniform("keep", keep)
            .uniform("kept_count", kept_count)
            .uniform("flip", flip)
            .input("keys", keys)
            .streamed()
            .input("positions", positions)
            .output("kept", [rows, kept_count], DataType::Int32)
            .workgroups(rows * chunks);
        if is_last {
            return dispatch.constant("room", MAX_KEPT).run().map(|[kept]| kept);
        }
        let [kept, ranks] = dispatch.output("ranks", [rows, kept_count], DataType::Uint32).run()?;
        (keys, positions, flip) = (ranks.expr(), kept, 0);
        (count, capacity) = (kept_count, survivors(capacity));
    }
}
