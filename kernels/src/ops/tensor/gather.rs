//! Operators that read at indices which come from data.

use crate::primitives::{gather_along, gather_item};
use crate::record::prelude::*;
use crate::types::resolve_index;

#[kernel(domain = "ai.onnx", since = 1)]
pub(crate) fn gather(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    #[attr(default = 0)] axis: i64,
) -> Result<Tensor> {
    let axis = data.shape().axis(axis)?;
    check_indices(&indices)?;
    if let Some(index) = cx.known_scalar(&indices).filter(|_| indices.rank() == 0) {
        let Some(index) = resolve_index(index.to_i64(), data.shape()[axis]) else {
            bail!("index {index} is out of range for axis {axis} of {}", data.shape())
        };
        return gather_item(cx, &data, axis, index);
    }
    let (outer, inner) = (&data.shape()[..axis], &data.shape()[axis + 1..]);
    let shape = Shape::join([outer, indices.shape(), inner]);
    let index = resolve(&indices.padded_rank(0, inner.len()), &data, axis)?;
    let mut coordinates = Expr::coordinates(&shape);
    coordinates.splice(axis..axis + indices.rank(), [index]);
    gather_along(cx, &data, coordinates, axis)
}

#[kernel(domain = "ai.onnx", since = 11)]
fn gather_elements(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    #[attr(default = 0)] axis: i64,
) -> Result<Tensor> {
    cx.map(data.at(&element_coordinates(&data, &indices, axis)?))
}

#[kernel(domain = "ai.onnx", op = "GatherND", since = 11)]
pub(crate) fn gather_nd(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    #[attr(default = 0)] batch_dims: usize,
) -> Result<Tensor> {
    let depth = tuple_length(&data, &indices, batch_dims)?;
    let (outer, inner) =
        (&indices.shape()[..indices.rank() - 1], &data.shape()[batch_dims + depth..]);
    let shape = Shape::join([outer, inner]);
    let mut coordinates = Expr::coordinates(&shape);
    let tuple = tuple_coordinates(&data, &indices, batch_dims, inner.len())?;
    coordinates.splice(batch_dims..outer.len(), tuple);
    cx.map(data.at(&coordinates).broadcast(&shape))
}

#[kernel(domain = "ai.onnx", since = 10)]
fn reverse_sequence(
    cx: &mut Context,
    input: Tensor,
    sequence_lens: Tensor,
    #[attr(default = 1)] batch_axis: i64,
    #[attr(default = 0)] time_axis: i64,
) -> Result<Tensor> {
    let (batch, time) = (input.shape().axis(batch_axis)?, input.shape().axis(time_axis)?);
    let fits = batch != time && sequence_lens.shape()[..] == [input.shape()[batch]];
    ensure!(fits, "the lengths {sequence_lens:?} do not fit axes {batch} and {time} of {input:?}");
    let mut coordinates = Expr::coordinates(input.shape());
    let (steps, step) = (input.shape()[time], &coordinates[time]);
    let length = sequence_lens.at(&coordinates[batch..=batch]);
    let failure = format!("a sequence's length is not between 0 and {steps}");
    let length = length.require(length.ge(0) & length.le(steps), failure).cast(DataType::Int32);
    coordinates[time] = step.lt(&length).select(&length - step - 1, step);
    cx.map(input.at(&coordinates))
}

/// The coordinates in `data` that each of `indices` stands for: its own, but for `axis`.
pub(crate) fn element_coordinates(data: &Tensor, indices: &Tensor, axis: i64) -> Result<Vec<Expr>> {
    let axis = data.shape().axis(axis)?;
    let is_within = |other: usize| other == axis || indices.shape()[other] <= data.shape()[other];
    let fits = indices.rank() == data.rank() && (0..data.rank()).all(is_within);
    ensure!(fits, "the indices {indices:?} do not fit axis {axis} of {}", data.shape());
    let mut coordinates = Expr::coordinates(indices.shape());
    coordinates[axis] = resolve(indices, data, axis)?;
    Ok(coordinates)
}

/// How many axes of `data`, after the `batch` axes, the last axis of `indices` addresses.
pub(crate) fn tuple_length(data: &Tensor, indices: &Tensor, batch: usize) -> Result<usize> {
    let length = indices.shape().last().copied().filter(|&length| {
        batch < indices.rank()
            && batch.saturating_add(length) <= data.rank()
            && indices.shape()[..batch] == data.shape()[..batch]
    });
    length.ok_or_else(|| {
        error!("the indices {indices:?} do not fit {data:?} with {batch} batch axes")
    })
}

/// One coordinate for each item of the tuples in `indices`, with `inner` new axes behind.
pub(crate) fn tuple_coordinates(
    data: &Tensor,
    indices: &Tensor,
    batch: usize,
    inner: usize,
) -> Result<Vec<Expr>> {
    let coordinate = |item| {
        let index = indices.pick(indices.rank() - 1, item)?.padded_rank(0, inner);
        resolve(&index, data, batch + item)
    };
    (0..tuple_length(data, indices, batch)?).map(coordinate).collect()
}

/// `indices` as checked `int32` coordinates along `axis` of `data`.
pub(crate) fn resolve(indices: &Tensor, data: &Tensor, axis: usize) -> Result<Expr> {
    check_indices(indices)?;
    let (size, is_empty) = (data.shape()[axis], indices.shape().elements() == 0);
    ensure!(size > 0 || is_empty, "any index is out of range for axis {axis} of {}", data.shape());
    Ok(indices.expr().checked_index(size))
}

fn check_indices(indices: &Tensor) -> Result<()> {
    ensure!(indices.dtype().is_integer(), "the indices are {}, not integers", indices.dtype());
    Ok(())
}
