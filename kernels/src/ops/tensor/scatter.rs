//! Operators that write at indices which come from data.
//!
//! Updates of one element are joined in a fixed order, so a run always gives the same answer.

use opweave_macros::Named;

use super::gather::{element_coordinates, tuple_coordinates};
use crate::host::Op;
use crate::primitives::{SortOrder, argsort, invert_indices, scan_segments};
use crate::record::prelude::*;

/// How a scatter joins an element and its updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum ScatterReduction {
    /// The last update replaces it.
    None = 0,
    /// Their sum.
    Add = 1,
    /// Their product.
    Mul = 2,
    /// The largest.
    Max = 3,
    /// The smallest.
    Min = 4,
    /// Their mean, which for integers is rounded down.
    Mean = 5,
}

/// What TensorScatter does at the end of the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum CacheMode {
    /// Fails.
    Linear = 0,
    /// Goes on at its start.
    Circular = 1,
}

#[kernel(domain = "ai.onnx", since = 9)]
fn scatter(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    #[attr(default = 0)] axis: i64,
) -> Result<Tensor> {
    scatter_elements(cx, data, indices, updates, axis, ScatterReduction::None)
}

#[kernel(domain = "ai.onnx", since = 11)]
pub(crate) fn scatter_elements(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    #[attr(default = 0)] axis: i64,
    #[attr(default = ScatterReduction::None)] reduction: ScatterReduction,
) -> Result<Tensor> {
    ensure!(
        updates.shape() == indices.shape(),
        "the updates {updates:?} do not fit the indices {indices:?}"
    );
    let targets = row_major_position(&element_coordinates(&data, &indices, axis)?, data.shape());
    scatter_slices(cx, &data, data.rank(), &targets, &updates, reduction)
}

#[kernel(domain = "ai.onnx", op = "ScatterND", since = 11)]
fn scatter_nd(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    #[attr(default = ScatterReduction::None)] reduction: ScatterReduction,
) -> Result<Tensor> {
    let tuple = tuple_coordinates(&data, &indices, 0, 0)?;
    let outer = &indices.shape()[..indices.rank() - 1];
    let shape = Shape::join([outer, &data.shape()[tuple.len()..]]);
    ensure!(*updates.shape() == shape, "the updates have shape {}, not {shape}", updates.shape());
    let targets = row_major_position(&tuple, data.shape()).broadcast(outer);
    scatter_slices(cx, &data, tuple.len(), &targets, &updates, reduction)
}

#[kernel(domain = "ai.onnx", since = 24)]
fn tensor_scatter(
    cx: &mut Context,
    past_cache: Tensor,
    update: Tensor,
    write_indices: Option<Tensor>,
    #[attr(default = -2)] axis: i64,
    #[attr(default = CacheMode::Linear)] mode: CacheMode,
) -> Result<Tensor> {
    let axis = past_cache.shape().axis(axis)?;
    let capacity = past_cache.shape()[axis];
    let fits = axis > 0
        && update.rank() == past_cache.rank()
        && update.shape().with(axis, capacity) == *past_cache.shape()
        && update.shape()[axis] <= capacity;
    ensure!(fits, "cannot write {update:?} along axis {axis} of {past_cache:?}");
    let (batch, length) = (update.shape()[0], update.shape()[axis]);
    let start = match write_indices {
        Some(starts) => cx.reshape(&starts, [batch])?.padded_rank(0, update.rank() - 1).expr(),
        None => Expr::literal(0, DataType::Int64),
    };
    let start = match mode {
        CacheMode::Circular => &start % capacity + capacity,
        CacheMode::Linear => {
            let failure = format!("an update of {length} items leaves a cache of {capacity}");
            start.require(start.ge(0) & start.le(capacity - length), failure)
        }
    };
    let mut coordinates = Expr::coordinates(past_cache.shape());
    coordinates[axis] =
        (&coordinates[axis] + 2 * capacity - start.cast(DataType::Int32)) % capacity;
    cx.map(coordinates[axis].lt(length).select(update.at(&coordinates), past_cache))
}

fn row_major_position(coordinates: &[Expr], sizes: &[usize]) -> Expr {
    let origin = Expr::literal(0, DataType::Int32);
    coordinates.iter().zip(sizes).fold(origin, |position, (next, &size)| position * size + next)
}

/// Updates the slices of `data` that `targets` number, over its first `depth` axes.
fn scatter_slices(
    cx: &mut Context,
    data: &Tensor,
    depth: usize,
    targets: &Expr,
    updates: &Tensor,
    reduction: ScatterReduction,
) -> Result<Tensor> {
    ensure!(updates.dtype() == data.dtype(), "cannot write {updates:?} into {data:?}");
    if updates.shape().elements() == 0 {
        return Ok(data.clone());
    }
    let (count, slots) = (targets.shape().elements(), data.shape()[..depth].iter().product());
    let width = updates.shape().elements() / count;
    let (old, updates) = (cx.reshape(data, [slots, width])?, cx.reshape(updates, [count, width])?);
    let targets = cx.map(targets)?;
    let targets = cx.reshape(&targets, [count])?;

    let is_bool = data.dtype() == DataType::Bool;
    let op = match reduction {
        ScatterReduction::None => {
            let last = invert_indices(cx, targets, slots)?;
            let new = cx.map(is_named(&last).select(rows_at(&updates, &last), old))?;
            return cx.reshape(&new, data.shape());
        }
        ScatterReduction::Add if !is_bool => Some(Op::Add),
        ScatterReduction::Mul if !is_bool => Some(Op::Mul),
        ScatterReduction::Add | ScatterReduction::Max => Some(Op::Max),
        ScatterReduction::Mul | ScatterReduction::Min => Some(Op::Min),
        ScatterReduction::Mean => None,
    };
    let groups = Groups::new(cx, &targets, slots)?;
    let updates = rows_at(&updates, &groups.order).widened();
    let joined = match op {
        Some(op) => old.expr().widened().binary(op, groups.join(cx, updates, op)?),
        None => groups.mean(cx, &old.expr().widened(), &updates)?,
    };
    let new = cx.map(is_named(&groups.last).select(joined.cast(data.dtype()), old))?;
    cx.reshape(&new, data.shape())
}

fn is_named(positions: &Tensor) -> Expr {
    positions.padded_rank(0, 1).expr().ge(0)
}

fn rows_at(matrix: &Tensor, rows: &Tensor) -> Expr {
    matrix.at(&[rows.padded_rank(0, 1).expr(), Expr::coordinate(matrix.shape(), 1)])
}

/// The updates, put side by side by their target.
struct Groups {
    /// The update that comes at each place.
    order: Tensor,
    /// The slot that each place is for.
    targets: Tensor,
    /// The last place that is for each slot, or -1.
    last: Tensor,
}

impl Groups {
    fn new(cx: &mut Context, targets: &Tensor, slots: usize) -> Result<Self> {
        let order = argsort(cx, targets, SortOrder::Ascending, targets.shape().elements())?;
        let targets = cx.map(targets.at(&[order.expr()]))?;
        Ok(Self { last: invert_indices(cx, &targets, slots)?, order, targets })
    }

    /// Joins a row for each place into a row for each slot that has any.
    fn join(&self, cx: &mut Context, rows: Expr, op: Op) -> Result<Expr> {
        let running = scan_segments(cx, rows, &self.targets, |a, b| a.binary(op, b))?;
        Ok(rows_at(&running, &self.last))
    }

    /// Each term is divided before it is added, so no sum overflows.
    fn mean(&self, cx: &mut Context, old: &Expr, updates: &Expr) -> Result<Expr> {
        let dtype =
            if old.dtype().is_integer() { old.dtype().widest_integer() } else { old.dtype() };
        let ones = Tensor::full(&[self.order.shape().elements(), 1], DataType::Int32, 1)?;
        let terms = self.join(cx, ones.expr(), Op::Add)? + 1;
        let terms = cx.map(terms.cast(dtype))?;
        let mut total = |share: fn(Expr, Expr) -> Expr| -> Result<Expr> {
            let shares = share(updates.cast(dtype), rows_at(&terms, &self.targets));
            Ok(share(old.cast(dtype), terms.expr()) + self.join(cx, shares, Op::Add)?)
        };
        let quotients = total(|term, count| term / count)?;
        if dtype.is_float() {
            return Ok(quotients);
        }
        let rest = total(|term, count| term % count)?;
        Ok(quotients + &rest / &terms - (&rest % &terms).lt(0).cast(dtype))
    }
}
