//! Matrix products of `float64`, on the GPU or on the host.

use super::tile::Problem;
use crate::host::{self, Matrices};
use crate::ir::{Template, builtin};
use crate::primitives::{Reduction, reduce};
use crate::record::prelude::*;
use crate::types::{Layout, bucket};

static GEMM_DOUBLE: Template = builtin!("matmul", "gemm_double");

/// The rows and the columns that a workgroup computes.
const TILE: usize = 64;
/// The depth is cut into parts this short to give every compute unit work.
const MIN_PART: usize = 256;
/// Mesa 22 ends a thread's loops after 65,535 iterations.
const MAX_PART: usize = 1 << 14;

/// Whether the host multiplies these operands into a result of `shape`.
pub(super) fn is_for_host(cx: &Context, [a, b]: [&Tensor; 2], shape: &Shape) -> bool {
    let multiplications = shape.elements().saturating_mul(a.shape()[a.rank() - 1]);
    let sizes = [a.shape(), b.shape(), shape].map(Shape::elements);
    let work =
        sizes.into_iter().fold(multiplications / host::MULTIPLICATIONS_PER_VISIT, usize::max);
    let is_small = a.is_known() && b.is_known() && work <= cx.host_limit;
    is_small || cx.leaves_to_host(a.dtype(), work, [&a.source, &b.source])
}

/// Whether a tile would be mostly padding, and a reduction can index every multiplication.
pub(super) fn is_thin(Problem { batch, rows, columns, depth }: Problem) -> bool {
    let multiplications = Shape::from([batch, rows, columns, depth]).elements();
    rows.min(columns) < TILE / 8 && i32::try_from(multiplications).is_ok()
}

/// The product on the GPU. In row-major order, the operands have the sizes of `problem`.
pub(super) fn tiled(
    cx: &mut Context,
    [a, b]: [Tensor; 2],
    [problem, capacity]: [Problem; 2],
    shape: Shape,
) -> Result<Tensor> {
    let tiles = |it: Problem| {
        Shape::from([it.batch, it.rows.div_ceil(TILE), it.columns.div_ceil(TILE)]).elements()
    };
    let wanted_parts = (cx.capabilities.compute_units / tiles(capacity)).max(1);
    let part_length = bucket(capacity.depth.div_ceil(wanted_parts)).clamp(MIN_PART, MAX_PART);
    let Problem { batch, rows, columns, depth } = problem;
    let parts = depth.div_ceil(part_length);
    let [partial] = (cx.dispatch(&GEMM_DOUBLE).taking_float64())
        .uniform("rows", rows)
        .uniform("columns", columns)
        .uniform("depth", depth)
        .uniform("parts", parts)
        .uniform("part_length", part_length)
        .input("a", a)
        .input("b", b)
        .output("y", [batch, parts, rows * columns], DataType::Float64)
        .products(&[batch, rows, columns, depth])
        .workgroups(tiles(problem) * parts)
        .run()?;
    let sums = reduce(cx, partial, &[false, true, false], Reduction::Sum)?;
    Ok(sums.with_layout(Layout::dense(shape)))
}

/// The product on the host. The operands broadcast to `batch`, and none is empty.
pub(super) fn on_host(
    cx: &mut Context,
    operands: [&Tensor; 2],
    batch: &Shape,
    shape: Shape,
) -> Result<Tensor> {
    let [a, b] = operands.map(|x| {
        let x = x.broadcast_to(&Shape::join([batch, &x.shape()[x.rank() - 2..]]))?;
        // A matrix that all products share is charged once.
        let is_shared = x.layout.strides[..batch.rank()].iter().all(|&stride| stride == 0);
        let matrices = if is_shared { 1 } else { batch.elements() };
        cx.allowance.spend(x.shape().elements() / batch.elements() * matrices)?;
        cx.storage(&x).map(|data| (data, x.layout))
    });
    let ((a, a_layout), (b, b_layout)) = (a?, b?);
    cx.allowance.spend(shape.elements())?;
    let (a, b) = (Matrices::new(&a, &a_layout), Matrices::new(&b, &b_layout));
    Tensor::on_host(shape, host::multiply(&a, &b, batch.elements(), cx.threads)?)
}
