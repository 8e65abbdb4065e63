//! Reductions along axes. Older versions give the axes as an attribute, newer ones as an input.

use crate::primitives::{
    Reduction, integer_l2, integer_log_sum, integer_log_sum_exp, mean, reduce,
};
use crate::record::prelude::*;
use crate::types::{PerAxis, mark_axes};

/// The axes that a node reduces, and the result that it makes.
struct Reduced {
    marked: PerAxis<bool>,
    keepdims: bool,
    dtype: DataType,
}

impl Reduced {
    fn new(
        data: &Tensor,
        input: Option<Host<Vec<i64>>>,
        attribute: Option<&[i64]>,
        keepdims: bool,
        noop_with_empty_axes: bool,
    ) -> Result<Self> {
        let marked = match input.as_ref().map(|axes| &axes[..]).or(attribute) {
            None | Some([]) => PerAxis::from_elem(!noop_with_empty_axes, data.rank()),
            Some(axes) => mark_axes(axes, data.rank())?,
        };
        Ok(Self { marked, keepdims, dtype: data.dtype() })
    }

    fn join(&self, cx: &mut Context, x: Expr, reduction: Reduction) -> Result<Expr> {
        reduce(cx, x, &self.marked, reduction).map(Expr::from)
    }

    /// The node's output, if that is `x` joined and no more.
    fn output_of(&self, cx: &mut Context, x: Expr, reduction: Reduction) -> Result<Tensor> {
        let joined = self.join(cx, x, reduction)?;
        self.output(cx, &joined)
    }

    /// Gives `result` the node's type, and drops the reduced axes unless they are to be kept.
    fn output(&self, cx: &mut Context, result: &Expr) -> Result<Tensor> {
        let result = cx.map(result.narrowed(self.dtype))?;
        let kept =
            result.shape().iter().zip(&self.marked).filter(|&(_, &gone)| self.keepdims || !gone);
        let shape: Shape = kept.map(|(&size, _)| size).collect();
        cx.reshape(&result, shape)
    }
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_sum(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    reduced.output_of(cx, data.expr(), Reduction::Sum)
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_prod(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    reduced.output_of(cx, data.expr(), Reduction::Product)
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers, bool])]
fn reduce_min(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    reduced.output_of(cx, data.expr(), Reduction::Min)
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers, bool])]
fn reduce_max(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    reduced.output_of(cx, data.expr(), Reduction::Max)
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_l1(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    reduced.output_of(cx, data.expr().abs(), Reduction::Sum)
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_sum_square(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    reduced.output_of(cx, data.expr().square(), Reduction::Sum)
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_mean(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    let mean = mean(cx, &data, &reduced.marked)?;
    reduced.output(cx, &mean.expr())
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_l2(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    if data.dtype().is_integer() {
        let result = integer_l2(cx, &data.expr(), &reduced.marked)?;
        return reduced.output(cx, &result);
    }
    let sum = reduced.join(cx, data.expr().widened().square(), Reduction::Sum)?;
    reduced.output(cx, &sum.sqrt())
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_log_sum(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    if data.dtype().is_integer() {
        let result = integer_log_sum(cx, &data.expr(), &reduced.marked)?;
        return reduced.output(cx, &result);
    }
    let sum = reduced.join(cx, data.expr(), Reduction::Sum)?;
    reduced.output(cx, &sum.ln())
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn reduce_log_sum_exp(
    cx: &mut Context,
    data: Tensor,
    axes: Option<Host<Vec<i64>>>,
    #[attr(name = "axes")] listed_axes: Option<&[i64]>,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] noop_with_empty_axes: bool,
) -> Result<Tensor> {
    let reduced = Reduced::new(&data, axes, listed_axes, keepdims, noop_with_empty_axes)?;
    if data.dtype().is_integer() {
        let result = integer_log_sum_exp(cx, &data.expr(), &reduced.marked)?;
        return reduced.output(cx, &result);
    }
    let x = data.expr().widened();
    let peak = reduced.join(cx, x.clone(), Reduction::Max)?;
    let shift = peak.abs().lt(f32::INFINITY).select(&peak, 0);
    let sum = reduced.join(cx, (x - &shift).exp(), Reduction::Sum)?;
    reduced.output(cx, &(sum.ln() + shift))
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn arg_max(
    cx: &mut Context,
    data: Tensor,
    #[attr(default = 0)] axis: i64,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] select_last_index: bool,
) -> Result<Tensor> {
    let reduced =
        Reduced { marked: mark_axes(&[axis], data.rank())?, keepdims, dtype: DataType::Int64 };
    let position = extreme_position(cx, &data, axis, Reduction::Max, select_last_index)?;
    reduced.output(cx, &position.expr())
}

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn arg_min(
    cx: &mut Context,
    data: Tensor,
    #[attr(default = 0)] axis: i64,
    #[attr(default = true)] keepdims: bool,
    #[attr(default = false)] select_last_index: bool,
) -> Result<Tensor> {
    let reduced =
        Reduced { marked: mark_axes(&[axis], data.rank())?, keepdims, dtype: DataType::Int64 };
    let position = extreme_position(cx, &data, axis, Reduction::Min, select_last_index)?;
    reduced.output(cx, &position.expr())
}

/// The `int32` position of the first or last `extreme` along `axis`, which keeps size 1.
/// As in NumPy, NaN beats any number.
pub(crate) fn extreme_position(
    cx: &mut Context,
    data: &Tensor,
    axis: i64,
    extreme: Reduction,
    last: bool,
) -> Result<Tensor> {
    let (marked, axis) = (mark_axes(&[axis], data.rank())?, data.shape().axis(axis)?);
    let has_answer = data.shape()[axis] > 0 || data.shape().with(axis, 1).elements() == 0;
    ensure!(has_answer, "axis {axis} of {} is empty", data.shape());
    let x = data.expr().widened();
    let mut is_extreme = x.eq(reduce(cx, &x, &marked, extreme)?);
    if x.dtype().is_float() {
        is_extreme = is_extreme | x.is_nan();
    }
    let (choice, otherwise) =
        if last { (Reduction::Max, 0) } else { (Reduction::Min, data.shape()[axis]) };
    reduce(cx, is_extreme.select(Expr::coordinate(data.shape(), axis), otherwise), &marked, choice)
}
