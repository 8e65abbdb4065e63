//! Softmax and normalization: each row is reduced and rescaled in one dispatch.

use super::axes::before_short_run;
use super::groups::Groups;
use super::{Reduction, mean, reduce};
use crate::ir::{Template, builtin};
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::{PerAxis, capacity};

static SOFTMAX: Template = builtin!("reduce", "softmax");
static NORMALIZE: Template = builtin!("reduce", "normalize");

const THREADS: usize = 256;
/// A longer row is better spread over many workgroups.
const MAX_LENGTH: usize = 1 << 18;
/// So is one longer than this, if there are too few rows to fill the device.
const MAX_LENGTH_OF_FEW: usize = 1 << 14;
/// A thread with more items of a row reads them again in each pass.
const MAX_HELD: usize = 4;

/// The softmax over the axes that are `marked`, taken together.
pub(crate) fn softmax(cx: &mut Context, x: &Tensor, marked: &[bool]) -> Result<Tensor> {
    if let Some(rows) = Rows::new(cx, x, marked) {
        return rows.run(cx.dispatch(&SOFTMAX).constant("logarithm", false), x.dtype());
    }
    let (shifted, sum) = shifted_with_sum(cx, x, marked)?;
    cx.map((shifted.exp() / sum).cast(x.dtype()))
}

/// The logarithm of [`softmax`].
pub(crate) fn log_softmax(cx: &mut Context, x: &Tensor, marked: &[bool]) -> Result<Tensor> {
    if let Some(rows) = Rows::new(cx, x, marked) {
        return rows.run(cx.dispatch(&SOFTMAX).constant("logarithm", true), x.dtype());
    }
    let (shifted, sum) = shifted_with_sum(cx, x, marked)?;
    cx.map((shifted - sum.expr().ln()).cast(x.dtype()))
}

/// `x` less its maximum, and the sum of the exponentials of that.
fn shifted_with_sum(cx: &mut Context, x: &Tensor, marked: &[bool]) -> Result<(Expr, Tensor)> {
    let wide = x.expr().widened();
    let highest = reduce(cx, &wide, marked, Reduction::Max)?;
    let shifted = if highest.shape() == x.shape() {
        // A compiler takes an element less itself for 0, even if it is infinite or NaN.
        wide.abs().lt(f64::INFINITY).select(Expr::literal(0, wide.dtype()), f64::NAN)
    } else {
        wide - highest
    };
    let sum = reduce(cx, shifted.exp(), marked, Reduction::Sum)?;
    Ok((shifted, sum))
}

/// `d / sqrt(mean(d²) + epsilon)` over the axes that are `marked`, where `d` is `x`, less its mean
/// if `centred`. Narrow floats give `float32`; a map that follows is fused, so that costs nothing.
pub(crate) fn normalize(
    cx: &mut Context,
    x: &Tensor,
    marked: &[bool],
    centred: bool,
    epsilon: f32,
) -> Result<Tensor> {
    if let Some(rows) = Rows::new(cx, x, marked) {
        let dispatch = cx.dispatch(&NORMALIZE).constant("centred", centred);
        let is_one_row = rows.length() == x.shape().elements() && rows.length() % 4 == 0;
        let dispatch = dispatch.offer_as_prologue(is_one_row);
        return rows.run(dispatch.uniform("epsilon", epsilon), DataType::Float32);
    }
    if let Some(groups) = Groups::new(x, marked).filter(|_| centred) {
        return groups.normalize(cx, epsilon);
    }
    let mut deviation = x.expr().widened();
    if centred {
        deviation = deviation - mean(cx, x, marked)?;
    }
    let variance = mean(cx, deviation.square(), marked)?;
    cx.map(deviation / (variance.expr() + epsilon).sqrt())
}

/// A tensor seen with its marked axes last.
struct Rows {
    view: Tensor,
    /// The tensor's own axes, as places in the view.
    places: PerAxis<usize>,
    row_rank: usize,
}

impl Rows {
    /// `None` if separate reductions are needed, or are faster.
    fn new(cx: &Context, x: &Tensor, marked: &[bool]) -> Option<Self> {
        let in_memory = x.layout.memory_order();
        let (row, kept): (PerAxis<usize>, PerAxis<usize>) =
            in_memory.iter().copied().partition(|&axis| marked[axis]);
        let are_few = cx.capacity(x.shape(), kept.iter().copied()) < cx.capabilities.compute_units;
        let order = Shape::join([&kept, &row]);
        let view = x.permute(&order).ok()?;
        let length: usize = view.shape()[kept.len()..].iter().product();
        let mut steps = view.shape().iter().zip(&view.layout.strides).skip(kept.len());
        let is_adjacent = steps.any(|(&size, &stride)| size > 1 && stride.abs() <= 1);
        let suits = x.dtype().widened() == DataType::Float32
            && x.shape().elements() > 0
            && length <= MAX_LENGTH
            && (!are_few || cx.capacity(x.shape(), row.iter().copied()) <= MAX_LENGTH_OF_FEW)
            && is_adjacent
            && before_short_run(cx, x.shape(), &in_memory, marked).is_none();
        let places = (0..x.rank()).filter_map(|axis| order.iter().position(|&at| at == axis));
        suits.then(|| Self { view, places: places.collect(), row_rank: row.len() })
    }

    fn length(&self) -> usize {
        self.view.shape()[self.view.rank() - self.row_rank..].iter().product()
    }

    fn run(self, dispatch: Dispatch, dtype: DataType) -> Result<Tensor> {
        let shape = self.view.shape();
        let (outer, row) = shape.split_at(shape.rank() - self.row_rank);
        let (rows, length) = (outer.iter().product::<usize>(), self.length());
        let quads = length % 4 == 0;
        // With few rows, latency counts; with many, fewer barriers do.
        let per_thread = if capacity(outer) < 1024 { 4 } else { 16 };
        let lanes = (capacity(row) / per_thread).clamp(1, THREADS);
        let items = capacity(row) / lanes / if quads { 4 } else { 1 };
        let [y] = dispatch
            .constant("held", if items <= MAX_HELD { items.max(1) } else { 0 })
            .constant("lanes", lanes)
            .subgroups()
            .uniform("rows", rows)
            .uniform("length", length)
            .input("x", &self.view)
            .quads(quads)
            .streamed()
            .output("y", shape, dtype)
            .quads(quads)
            .workgroups(rows.div_ceil(THREADS / lanes))
            .run()?;
        y.permute(&self.places)
    }
}
