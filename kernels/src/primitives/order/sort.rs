//! A stable sort of rows, which can stop at their first few elements.

use std::cmp::Ordering;

use super::select;
use crate::host::Scalar;
use crate::ir::{Template, builtin};
use crate::record::prelude::*;

static MERGE: Template = builtin!("order", "merge");

/// How many runs a pass merges into one.
const WAYS: usize = 8;

/// Which end a sort starts from. NaN is larger than any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SortOrder {
    Ascending,
    Descending,
}

impl SortOrder {
    /// Two keys, such that the first goes first if it is the smaller.
    fn orient<T>(self, a: T, b: T) -> (T, T) {
        if self == Self::Ascending { (a, b) } else { (b, a) }
    }
}

/// The `int32` positions along the last axis of the first `keep` elements in `order`.
///
/// Equal elements stay in the order of their positions.
pub(crate) fn argsort(
    cx: &mut Context,
    x: &Tensor,
    order: SortOrder,
    keep: usize,
) -> Result<Tensor> {
    let axis = x.shape().axis(-1)?;
    let (length, shape) = (x.shape()[axis], x.shape().with(axis, keep));
    ensure!(keep <= length, "cannot take {keep} elements from an axis of size {length}");
    if length <= 1 || shape.elements() == 0 {
        return Tensor::full(&shape, DataType::Int32, 0);
    }
    if cx.belongs_on_host(x) {
        return argsort_on_host(cx, x, order, shape);
    }

    let rows = shape.elements() / keep;
    let dtype = if x.dtype() == DataType::Bool { DataType::Uint32 } else { x.dtype().in_shader() };
    let mut keys = x.expr().cast(dtype);
    if select::suits(cx, x, keep) {
        let positions = select::select(cx, keys, order == SortOrder::Descending, keep)?;
        return cx.reshape(&positions, shape);
    }
    let mut positions = Tensor::indices([length])?.broadcast_to(x.shape())?;
    let (mut count, mut run) = (length, 1_usize);
    while count > run {
        let span = run.saturating_mul(WAYS);
        let merged_run = span.min(keep);
        let merged_count = count / span * merged_run + (count % span).min(merged_run);
        let [merged_keys, merged_positions] = cx
            .dispatch(&MERGE)
            .taking_float64()
            .constant("ways", WAYS)
            .uniform("count", count)
            .uniform("run", run)
            .uniform("merged_count", merged_count)
            .uniform("merged_run", merged_run)
            .function("precedes", [dtype; 2], |[a, b]| {
                let (a, b) = order.orient(a, b);
                if dtype.is_float() { !(b.le(&a) | a.is_nan()) } else { a.lt(b) }
            })
            .input("keys", keys)
            .input("positions", positions)
            .output("merged_keys", [rows, merged_count], dtype)
            .output("merged_positions", [rows, merged_count], DataType::Int32)
            .threads(rows * count)
            .run()?;
        (keys, positions) = (merged_keys.expr(), merged_positions);
        (count, run) = (merged_count, merged_run);
    }
    cx.reshape(&positions, shape)
}

fn argsort_on_host(cx: &mut Context, x: &Tensor, order: SortOrder, shape: Shape) -> Result<Tensor> {
    let (length, keep) = (x.shape()[x.rank() - 1], shape[x.rank() - 1]);
    let keys: Vec<Scalar> = cx.value(x)?;
    let sorted = keys.chunks(length).flat_map(|row| {
        let mut positions: Vec<usize> = (0..length).collect();
        positions.sort_by(|&a, &b| compare(order.orient(&row[a], &row[b])));
        positions.into_iter().take(keep)
    });
    cx.host_tensor(shape, DataType::Int32, sorted)
}

fn compare((a, b): (&Scalar, &Scalar)) -> Ordering {
    a.partial_cmp(b).unwrap_or_else(|| a.to_f64().is_nan().cmp(&b.to_f64().is_nan()))
}
