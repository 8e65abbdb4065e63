//! Joins the elements of an expression along some of its axes.

use std::ops::Range;

use crate::host::{HostData, Joining, Op, Scalar, lanes};
use crate::ir::{Evaluator, Formula, Template, builtin};
use crate::record::prelude::*;
use crate::types::{Layout, PerAxis, bucket, capacity};

static REDUCE: Template = builtin!("reduce", "reduce");

const THREADS: usize = 256;
/// Longer runs are cut into parts: Mesa 22 ends a thread's loops after 65,535 iterations.
const MAX_STEPS: usize = 512;
/// Runs are cut this short to give every compute unit work. Less would not pay for a dispatch.
const MIN_STEPS: usize = 16;
/// Fewer neighbouring elements are too few for threads to read together.
const SHORT_RUN: usize = 64;

/// An associative way to join elements. `Min` and `Max` keep NaN, and are `all` and `any` on bools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Min,
    Max,
}

impl Reduction {
    pub fn op(self) -> Op {
        match self {
            Self::Sum => Op::Add,
            Self::Product => Op::Mul,
            Self::Min => Op::Min,
            Self::Max => Op::Max,
        }
    }

    /// The result for no elements.
    pub fn identity(self, dtype: DataType) -> Scalar {
        match self {
            Self::Sum => 0.into(),
            Self::Product => 1.into(),
            Self::Min => Scalar::highest(dtype),
            Self::Max => Scalar::lowest(dtype),
        }
    }
}

/// Reduces the axes that are `marked` to size 1. Narrow floats give `float32`.
///
/// The expression is never stored, so this also serves for products of broadcast or gathered
/// operands, in any type.
pub(crate) fn reduce(
    cx: &mut Context,
    x: impl Into<Expr>,
    marked: &[bool],
    reduction: Reduction,
) -> Result<Tensor> {
    let x = x.into().widened();
    x.binary(reduction.op(), &x).check()?;
    let size_of = |axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).collect::<Shape>();
    let shape: Shape =
        x.shape().iter().zip(marked).map(|(&size, &gone)| if gone { 1 } else { size }).collect();
    if x.shape().elements() == 0 {
        return Tensor::full(&shape, x.dtype(), reduction.identity(x.dtype()));
    }

    // The kept axes that are innermost in memory stay so, for neighbouring threads to read together.
    let order = x.memory_order();
    let is_reduced = |axis: &usize| marked[*axis] && x.shape()[*axis] > 1;
    let Some(last) = order.iter().rposition(is_reduced) else { return cx.map(x) };
    let last = before_short_run(cx, x.shape(), &order, marked).unwrap_or(last);
    let (front, inner) = order.split_at(last + 1);
    let (reduced, outer): (PerAxis<usize>, PerAxis<usize>) =
        front.iter().copied().partition(is_reduced);
    let order = Shape::join([&outer, &reduced, inner]);

    let formula = cx.flatten(&x, &order)?;
    let sizes = [size_of(&outer), size_of(&reduced), size_of(inner)];
    let mut joined = join_middle(cx, formula, &sizes, reduction)?;

    let parts = joined.shape()[1];
    if parts > 1 || inner.iter().any(is_reduced) {
        let [outer_sizes, _, inner_sizes] = sizes;
        let rest =
            joined.with_layout(Layout::dense(Shape::join([&outer_sizes, &[parts], &inner_sizes])));
        let marks = outer.iter().map(|_| false).chain([true]).chain(inner.iter().map(is_reduced));
        joined = reduce(cx, rest, &marks.collect::<PerAxis<_>>(), reduction)?;
    }
    Ok(joined.with_layout(Layout::ordered(shape.varying_as(x.shape()), order.iter().copied())))
}

/// If the `marked` axes lie far apart in memory but for a short innermost run, as the groups of an
/// image with channels last do: the place in `order` of the last that is not in that run.
pub(super) fn before_short_run(
    cx: &Context,
    shape: &Shape,
    order: &[usize],
    marked: &[bool],
) -> Option<usize> {
    /// For less, a second stage costs more than scattered reads do.
    const LEAST_LENGTH: usize = 1024;

    let is_reduced = |axis: &usize| marked[*axis] && shape[*axis] > 1;
    let length = |axes: &[usize]| cx.capacity(shape, axes.iter().copied().filter(is_reduced));
    let kept = order.iter().rposition(|&axis| !marked[axis] && shape[axis] > 1)?;
    let (before, run) = (length(&order[..kept]), length(&order[kept..]));
    let qualifies = (2..SHORT_RUN).contains(&run) && before >= LEAST_LENGTH;
    order[..kept].iter().rposition(is_reduced).filter(|_| qualifies)
}

/// Reduces a formula over `[outer, reduced, inner]` to dense storage of `[outer, parts, inner]`.
fn join_middle(
    cx: &mut Context,
    mut formula: Formula,
    [outer, reduced, inner]: &[Shape; 3],
    reduction: Reduction,
) -> Result<Tensor> {
    let domain = Shape::from([outer.elements(), reduced.elements(), inner.elements()]);
    if cx.move_to_host(&mut formula, domain.elements())? {
        return join_on_host(cx, &formula, &domain, reduction);
    }
    let (dtype, length) = (formula.dtype(), domain[1]);
    let along_rows = domain[2] == 1;
    // A few results take one shader whatever their length, as the sums of a growing mask do.
    let are_few = along_rows && capacity(outer) <= cx.capabilities.compute_units;
    let lanes = if are_few { THREADS } else { (capacity(reduced) / 4).clamp(1, THREADS) };
    let to_fill_device = bucket(cx.capabilities.compute_units) * 4 * THREADS;
    let wanted = (to_fill_device / capacity(outer).saturating_mul(capacity(inner))).max(1);
    let lanes = match along_rows {
        true => lanes,
        false => lanes.min(THREADS / capacity(inner).min(32)).min(wanted),
    };
    let steps = capacity(reduced) / lanes;
    let is_starved = wanted >= 4 * lanes && steps >= 4 * MIN_STEPS;
    let steps = if is_starved { capacity(reduced) / wanted } else { steps };
    let part_length = lanes * steps.clamp(MIN_STEPS, MAX_STEPS);
    let parts = length.div_ceil(part_length);
    let shape = domain.with(1, parts);
    let [joined] = cx
        .dispatch(&REDUCE)
        .taking_float64()
        .constant("lanes", lanes)
        .constant("along_rows", along_rows)
        .subgroups()
        .uniform("results", shape.elements())
        .uniform("length", length)
        .divisor("inner", domain[2])
        .divisor("parts", parts)
        .uniform("part_length", part_length)
        .function("identity", [], |[]| Expr::literal(reduction.identity(dtype), dtype))
        .function("join", [dtype; 2], |[a, b]| a.binary(reduction.op(), b))
        .formula("x", formula, &domain)
        .streamed()
        .output("y", &shape, dtype)
        .workgroups(shape.elements().div_ceil(THREADS / lanes))
        .run()?;
    Ok(joined)
}

fn join_on_host(
    cx: &mut Context,
    formula: &Formula,
    domain: &Shape,
    reduction: Reduction,
) -> Result<Tensor> {
    let (dtype, length, inner) = (formula.dtype(), domain[1], domain[2]);
    let shape = domain.with(1, 1);
    cx.allowance.spend(domain.elements())?;
    let identity = lanes::pack(&reduction.identity(dtype).cast(dtype)?);
    let checks = &cx.checks[..];
    let join = |results: Range<usize>| {
        let own = [results.len() / inner, length, inner];
        let mut joining = Joining::new(reduction.op(), dtype, identity, own);
        let indices = results.start * length..results.end * length;
        Evaluator::new(formula, checks, indices.len()).for_each(indices, |it| joining.push(it))?;
        Ok(joining.finish())
    };
    let len = shape.elements();
    if dtype.bits() < Some(8) {
        let results = join(0..len)?.into_iter().map(|lane| lanes::unpack(lane, dtype));
        return cx.host_tensor(shape, dtype, results);
    }
    let data =
        HostData::compute(dtype, [len, inner], domain.elements(), cx.threads, |results, part| {
            join(results).map(|mut results| part.push(&mut results))
        })?;
    Tensor::on_host(shape, data)
}
