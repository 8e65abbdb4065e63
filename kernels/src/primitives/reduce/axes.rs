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
    let (front, inner) = order.split_at(last + 1);
    let (reduced, outer): (PerAxis<usize>, PerAxis<usize>) =
        front.iter().copied().partition(is_reduced);
    let order = Shape::join([&outer, &reduced, inner]);

    let formula = cx.flatten(&x, &order)?;
    let sizes = [size_of(&outer), size_of(&reduced), size_of(inner)];
    let joined = join_middle(cx, formula, &sizes, reduction)?;
    Ok(joined.with_layout(Layout::ordered(shape.varying_as(x.shape()), order.iter().copied())))
}

/// Reduces a formula over `[outer, reduced, inner]` to dense storage of `[outer, inner]`.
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
    let lanes = (capacity(reduced) / 4).clamp(1, THREADS);
    let lanes = if along_rows {
        lanes
    } else {
        let to_fill_device = bucket(cx.capabilities.compute_units) * 4 * THREADS;
        let wanted = to_fill_device / capacity(outer).saturating_mul(capacity(inner));
        lanes.min(THREADS / capacity(inner).min(32)).min(wanted.max(1))
    };
    let part_length = lanes * MAX_STEPS;
    let parts = length.div_ceil(part_length);
    let shape = domain.with(1, parts);
    let [joined] = cx
        .dispatch(&REDUCE)
        .constant("lanes", lanes)
        .constant("along_rows", along_rows)
        .uniform("results", shape.elements())
        .uniform("length", length)
        .uniform("inner", domain[2])
        .uniform("parts", parts)
        .uniform("part_length", part_length)
        .function("identity", [], |[]| Expr::literal(reduction.identity(dtype), dtype))
        .function("join", [dtype; 2], |[a, b]| a.binary(reduction.op(), b))
        .formula("x", formula, &domain)
        .streamed()
        .output("y", &shape, dtype)
        .workgroups(shape.elements().div_ceil(THREADS / lanes))
        .run()?;
    if parts == 1 { Ok(joined) } else { reduce(cx, joined, &[false, true, false], reduction) }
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
    let data = HostData::compute(dtype, [len, inner], domain.elements(), |results, part| {
        join(results).map(|mut results| part.push(&mut results))
    })?;
    Tensor::on_host(shape, data)
}
