//! Running totals along an axis.

use crate::ir::{Template, builtin};
use crate::record::prelude::*;
use crate::types::bucket;

static SCAN: Template = builtin!("order", "scan");

const THREADS: usize = 256;
/// The elements that a thread takes when its neighbours share its row, and when they have their own.
const SHARED_STEPS: usize = 8;
const LONE_STEPS: usize = 256;

/// Gives each element joined with all before it along `axis`. Narrow floats give `float32`.
///
/// `join` takes the earlier value first, and must be associative.
pub(crate) fn scan(
    cx: &mut Context,
    x: impl Into<Expr>,
    axis: usize,
    join: impl Fn(Expr, Expr) -> Expr,
) -> Result<Tensor> {
    let x = cx.map(x.into().widened())?;
    if x.shape().elements() == 0 {
        return Ok(x);
    }
    let [outer, inner] =
        [&x.shape()[..axis], &x.shape()[axis + 1..]].map(|sizes| sizes.iter().product());
    let stacked = cx.reshape(&x, [outer, x.shape()[axis], inner])?;
    let totals = Scan { join: &join, segments: None }.run(cx, &stacked)?;
    cx.reshape(&totals, x.shape())
}

/// Like [`scan`] down the columns of a matrix, but starts anew where the sorted `segments`, an
/// `int32` for each row, change.
pub(crate) fn scan_segments(
    cx: &mut Context,
    x: impl Into<Expr>,
    segments: &Tensor,
    join: impl Fn(Expr, Expr) -> Expr,
) -> Result<Tensor> {
    let x = cx.map(x.into().widened())?.padded_rank(1, 0);
    Scan { join: &join, segments: Some(segments.clone()) }.run(cx, &x)?.pick(0, 0)
}

/// A scan along the middle axis of `[outer, length, inner]`.
struct Scan<'a> {
    join: &'a dyn Fn(Expr, Expr) -> Expr,
    segments: Option<Tensor>,
}

impl Scan<'_> {
    fn run(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        if x.shape()[1] <= 1 || x.shape().elements() == 0 {
            return Ok(x.clone());
        }
        let (within_parts, part_length) = if cx.belongs_on_host(x) {
            (self.scan_pairs(cx, x)?, 2)
        } else {
            self.scan_parts(cx, x)?
        };
        let earlier_parts = (x.shape()[1] - 1) / part_length;
        if earlier_parts == 0 {
            return Ok(within_parts);
        }
        let ends =
            |x: &Tensor, axis| x.stepped(axis, part_length - 1, earlier_parts, part_length as i64);
        let segments = self.segments.as_ref().map(|segments| ends(segments, 0)).transpose()?;
        let carries = Scan { join: self.join, segments }.run(cx, &ends(&within_parts, 1)?)?;

        let mut coordinates = Expr::coordinates(x.shape());
        let part = &coordinates[1] / part_length;
        coordinates[1] = &part - 1;
        let extended =
            self.extend(&(&part * part_length - 1), carries.at(&coordinates), &within_parts);
        cx.map(part.gt(0).select(extended, &within_parts))
    }

    /// Joins `earlier`, the running value at `position`, to `later` if one segment holds both.
    fn extend(&self, position: &Expr, earlier: Expr, later: &Tensor) -> Expr {
        let joined = (self.join)(earlier, later.expr());
        let Some(segments) = &self.segments else { return joined };
        let is_connected =
            segments.at(std::slice::from_ref(position)).eq(segments.padded_rank(0, 1));
        is_connected.select(joined, later)
    }

    /// Scans parts of two elements by a map, which the host can evaluate.
    fn scan_pairs(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        let mut coordinates = Expr::coordinates(x.shape());
        let is_second = (&coordinates[1] % 2).eq(1);
        coordinates[1] = &coordinates[1] - 1;
        cx.map(is_second.select(self.extend(&coordinates[1], x.at(&coordinates), x), x))
    }

    /// Scans parts that fit a workgroup, and tells their length.
    fn scan_parts(&self, cx: &mut Context, x: &Tensor) -> Result<(Tensor, usize)> {
        let (length, inner) = (x.shape()[1], x.shape()[2]);
        let (lanes, steps) = match inner {
            1 => ((bucket(length) / SHARED_STEPS).clamp(1, THREADS), SHARED_STEPS),
            _ => (1, LONE_STEPS),
        };
        let parts = length.div_ceil(lanes * steps);
        let tasks = x.shape().with(1, parts).elements();
        let mut dispatch = cx
            .dispatch(&SCAN)
            .taking_float64()
            .constant("lanes", lanes)
            .constant("segmented", self.segments.is_some())
            .uniform("tasks", tasks)
            .uniform("length", length)
            .uniform("inner", inner)
            .uniform("parts", parts)
            .uniform("steps", steps)
            .function("join", [x.dtype(); 2], |[earlier, later]| (self.join)(earlier, later))
            .input("x", x)
            .streamed();
        if let Some(segments) = &self.segments {
            dispatch = dispatch.input("segments", segments);
        }
        let [totals] = dispatch
            .output("y", x.shape(), x.dtype())
            .workgroups(tasks.div_ceil(THREADS / lanes))
            .run()?;
        Ok((totals, lanes * steps))
    }
}
