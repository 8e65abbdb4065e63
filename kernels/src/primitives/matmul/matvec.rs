//! Products of a few rows with a matrix, whose speed is that of reading the matrix.

use super::tile::Problem;
use crate::ir::{Template, builtin};
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::bucket;

static MATVEC: Template = builtin!("matmul", "matvec");

const THREADS: usize = 256;
const MAX_ROWS: usize = 4;

/// Whether [`matvec`] takes a problem of this `capacity` and exactly this `depth`.
pub(crate) fn suits(capacity: Problem, depth: usize) -> bool {
    capacity.batch == 1 && capacity.rows <= MAX_ROWS && depth.is_multiple_of(4)
}

/// `a × b` as a tensor of `shape`. The rows of `b` must lie in order.
pub(crate) fn matvec(
    cx: &mut Context,
    [a, b]: [Tensor; 2],
    [problem, capacity]: [Problem; 2],
    shape: Shape,
) -> Result<Tensor> {
    let Problem { rows, columns, depth, .. } = problem;
    // As wide as leaves every compute unit a workgroup, and every thread some of the depth.
    let to_occupy = THREADS / bucket(capacity.depth.div_ceil(4)).min(THREADS);
    let to_fill = |units: usize| bucket(capacity.columns / 4 / units + 1) / 2;
    let (dtype, quads) = (a.dtype(), columns % 4 == 0);
    let (across, decision) = (cx.capabilities)
        .choose_to_fill(("matvec", capacity, dtype), |units| {
            to_fill(units).clamp(2, 32).max(to_occupy)
        });
    let dispatch = (cx.dispatch(&MATVEC))
        .decided(decision)
        .constant("across", across)
        .constant("held_rows", bucket(capacity.rows))
        .uniform("rows", rows)
        .uniform("columns", columns)
        .uniform("depth", depth);
    let [y] = with_rows(dispatch, a, capacity)
        .input("b", b)
        .quads(quads)
        .output("y", shape, dtype)
        .quads(quads)
        .products(&[rows, columns, depth])
        .workgroups(columns.div_ceil(4 * across))
        .run()?;
    Ok(y)
}

/// Declares the input `a`, which is read again for every four columns.
pub(crate) fn with_rows(dispatch: Dispatch, a: Tensor, capacity: Problem) -> Dispatch {
    let dispatch = dispatch.subgroups().input("a", a).quads(true);
    let dispatch = if is_streamed(capacity) { dispatch.streamed() } else { dispatch };
    dispatch.accept_prologue(may_normalize(capacity))
}

/// Whether the normalization of `a` may move into the shader.
pub(crate) fn may_normalize(capacity: Problem) -> bool {
    capacity.rows == 1 && is_streamed(capacity)
}

fn is_streamed(Problem { rows, columns, depth, .. }: Problem) -> bool {
    /// Up to this many readings, computing `a` each time is quicker than a dispatch of its own.
    const MAX_STREAMED: usize = 1 << 23;

    Shape::from([rows, columns / 4, depth]).elements() <= MAX_STREAMED
}
