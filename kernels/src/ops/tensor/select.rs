//! Operators that choose elements by their values.

use crate::primitives::{SortOrder, argsort, invert_indices, positions_where, scan};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", op = "TopK", since = 1, types = [floats], note = "k is an attribute")]
fn top_k_1(
    cx: &mut Context,
    x: Tensor,
    #[attr] k: i64,
    #[attr(default = -1)] axis: i64,
) -> Result<(Tensor, Tensor)> {
    top_k(cx, x, Host(k), axis, true, None)
}

#[kernel(domain = "ai.onnx", since = 10, types = [numbers])]
fn top_k(
    cx: &mut Context,
    x: Tensor,
    k: Host<i64>,
    #[attr(default = -1)] axis: i64,
    #[attr(default = true)] largest: bool,
    #[attr] _sorted: Option<bool>,
) -> Result<(Tensor, Tensor)> {
    let Ok(k) = usize::try_from(*k) else { bail!("k is {}", *k) };
    let order = if largest { SortOrder::Descending } else { SortOrder::Ascending };
    let positions = argsort(cx, &x.move_axis(axis, -1)?, order, k)?.move_axis(-1, axis)?;
    let mut coordinates = Expr::coordinates(positions.shape());
    coordinates[x.shape().axis(axis)?] = positions.expr();
    Ok((cx.map(x.at(&coordinates))?, cx.map(positions.expr().cast(DataType::Int64))?))
}

#[kernel(domain = "ai.onnx", since = 9, note = "waits for the count")]
pub(crate) fn non_zero(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    non_zero_coordinates(cx, &x, None)
}

/// What NonZero gives. It waits for the `count` only if that is not known.
pub(crate) fn non_zero_coordinates(
    cx: &mut Context,
    x: &Tensor,
    count: Option<usize>,
) -> Result<Tensor> {
    let mask = cx.map(!x.expr().observed().eq(Tensor::zero(x.dtype())?))?;
    let mask = flattened(cx, &mask)?;
    let positions = positions_where(cx, &mask, count)?;
    let mut column =
        |sizes: Shape| cx.host_tensor([x.rank(), 1], DataType::Int32, sizes.iter().copied());
    let strides = column((1..=x.rank()).map(|axis| x.shape()[axis..].iter().product()).collect())?;
    let sizes = column(x.shape().clone())?;
    cx.map((positions.expr() / strides % sizes).cast(DataType::Int64))
}

#[kernel(domain = "ai.onnx", since = 9, note = "waits for the count")]
fn compress(
    cx: &mut Context,
    input: Tensor,
    condition: Tensor,
    #[attr] axis: Option<i64>,
) -> Result<Tensor> {
    let (input, axis) = along(cx, input, axis)?;
    let is_mask = condition.rank() == 1 && condition.dtype() == DataType::Bool;
    ensure!(is_mask, "the condition is {condition:?}, not a vector of bool");
    let length = condition.shape()[0].min(input.shape()[axis]);
    let positions = positions_where(cx, &condition.narrow(0, 0, length)?, None)?;
    take(cx, &input, axis, &positions)
}

#[kernel(domain = "ai.onnx", since = 11, note = "waits for the count")]
pub(crate) fn unique(
    cx: &mut Context,
    x: Tensor,
    #[attr] axis: Option<i64>,
    #[attr(default = true)] sorted: bool,
) -> Result<Vec<Tensor>> {
    let (x, axis) = along(cx, x, axis)?;
    let length = x.shape()[axis];
    let keys = slice_keys(cx, &x, axis)?;
    let classes = Classes::of(cx, &keys)?;

    let starts = positions_where(cx, &classes.is_first, None)?;
    let count = starts.shape()[0];
    let next = Expr::coordinate(&[count], 0) + 1;
    let ends = next.lt(count).select(starts.at(&[next]), length);
    let mut sizes = cx.map(ends - &starts)?;
    let mut firsts = take(cx, &classes.order, 0, &starts)?;
    let mut numbers = classes.numbers(cx)?;
    if !sorted {
        let order = argsort(cx, &firsts, SortOrder::Ascending, count)?;
        let renumbered = invert_indices(cx, &order, count)?;
        sizes = take(cx, &sizes, 0, &order)?;
        firsts = take(cx, &firsts, 0, &order)?;
        numbers = take(cx, &renumbered, 0, &numbers)?;
    }
    let values = take(cx, &x, axis, &firsts);
    let lists = [firsts, numbers, sizes].map(|list| cx.map(list.expr().cast(DataType::Int64)));
    [values].into_iter().chain(lists).collect()
}

/// The elements of a vector, grouped by value. All NaNs are one class.
struct Classes {
    /// The positions of the elements, in ascending order of value.
    order: Tensor,
    /// Whether each of those starts a class.
    is_first: Tensor,
}

impl Classes {
    fn of(cx: &mut Context, keys: &Tensor) -> Result<Self> {
        let order = argsort(cx, keys, SortOrder::Ascending, keys.shape()[0])?;
        let sorted = take(cx, keys, 0, &order)?;
        let place = Expr::coordinate(keys.shape(), 0);
        let previous = sorted.at(&[&place - 1]);
        let mut repeats = previous.eq(sorted);
        if keys.dtype().is_float() {
            repeats = repeats | previous.is_nan();
        }
        Ok(Self { order, is_first: cx.map(place.eq(0) | !repeats)? })
    }

    /// The number of each element's class, counting from the smallest value.
    fn numbers(&self, cx: &mut Context) -> Result<Tensor> {
        let started = scan(cx, self.is_first.expr().cast(DataType::Int32), 0, |a, b| a + b)?;
        let places = invert_indices(cx, &self.order, self.order.shape()[0])?;
        cx.map(started.at(&[places.expr()]) - 1)
    }
}

/// One key for each slice along `axis`, which sort as the slices do, element by element.
///
/// Each round numbers the distinct values, and makes one value of two neighbouring numbers.
fn slice_keys(cx: &mut Context, x: &Tensor, axis: usize) -> Result<Tensor> {
    let (length, mut width) = (x.shape()[axis], x.shape().with(axis, 1).elements());
    if width == 0 {
        return Tensor::full(&[length], DataType::Int32, 0);
    }
    let mut keys = flattened(cx, &x.move_axis(axis as i64, 0)?)?;
    while width > 1 {
        let numbers = Classes::of(cx, &keys)?.numbers(cx)?;
        let numbers = cx.reshape(&numbers, [length, width])?;
        width = width.div_ceil(2);
        let [row, pair] = [0, 1].map(|axis| Expr::coordinate(&[length, width], axis));
        let [high, low] =
            [0, 1].map(|half| numbers.at(&[row.clone(), &pair * 2 + half]).cast(DataType::Int64));
        let pairs = cx.map(high << 32 | low)?;
        keys = flattened(cx, &pairs)?;
    }
    Ok(keys)
}

/// The tensor and its axis, or without an axis its elements as a vector.
fn along(cx: &mut Context, x: Tensor, axis: Option<i64>) -> Result<(Tensor, usize)> {
    match axis {
        Some(axis) => x.shape().axis(axis).map(|axis| (x, axis)),
        None => Ok((flattened(cx, &x)?, 0)),
    }
}

fn flattened(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    cx.reshape(x, [x.shape().elements()])
}

/// The slices of `x` along `axis` at a vector of `positions`.
fn take(cx: &mut Context, x: &Tensor, axis: usize, positions: &Tensor) -> Result<Tensor> {
    let mut coordinates = Expr::coordinates(x.shape());
    coordinates[axis] = positions.padded_rank(0, x.rank() - 1 - axis).expr();
    cx.map(x.at(&coordinates))
}
