//! The tiled matrix product behind MatMul and Conv.

use super::tile::{self, Problem};
use crate::prelude::*;
use crate::shader::builtin;
use crate::{Dispatch, Template};

static GEMM: Template = builtin!("gemm");

/// With slabs of 16 and at most 65,535 iterations of a loop on Mesa 22, one part holds this much.
pub(super) const MAX_DEPTH: usize = 1 << 19;

/// A batch of products of float matrices, `[rows, depth] × [depth, columns]`.
pub(super) struct Gemm {
    pub problem: Problem,
    /// The problem with each size that may vary at the top of its bucket. It decides the tile.
    pub capacity: Problem,
    /// Of shape `[batch, depth, columns]`, in row-major order.
    pub b: Tensor,
    /// The shape of the result, whose elements are `[batch, rows, columns]`.
    pub shape: Shape,
    /// Whether they are `[rows, batch, columns]` instead.
    pub interleaved: bool,
    pub dtype: DataType,
}

impl Gemm {
    /// Runs the product. `left` declares the input `a`.
    pub fn run(
        self,
        cx: &mut Context,
        left: impl for<'cx> FnOnce(Dispatch<'cx>) -> Dispatch<'cx>,
    ) -> Result<Tensor> {
        let Problem { batch, rows, columns, depth } = self.problem;
        let (tile, parts) = tile::choose(self.capacity, cx.capabilities.compute_units);
        let (row_tiles, column_tiles) =
            (rows.div_ceil(tile.rows()), columns.div_ceil(tile.columns()));
        let (batch_stride, row_stride) =
            if self.interleaved { (columns, batch * columns) } else { (rows * columns, columns) };
        let [y] = left(cx.dispatch(&GEMM))
            .constant("threads_x", tile.threads_x)
            .constant("threads_y", tile.threads_y)
            .constant("thread_rows", tile.thread_rows)
            .constant("thread_quads", tile.thread_quads)
            .constant("slab", tile.slab)
            .uniform("rows", rows)
            .uniform("columns", columns)
            .uniform("depth", depth)
            .uniform("row_tiles", row_tiles)
            .uniform("column_tiles", column_tiles)
            .uniform("parts", parts)
            .uniform("part_depth", depth.div_ceil(parts).next_multiple_of(tile.slab))
            .uniform("y_part_stride", self.shape.elements())
            .uniform("y_batch_stride", batch_stride)
            .uniform("y_row_stride", row_stride)
            .input("b", self.b)
            .quads(columns % 4 == 0)
            .output(
                "y",
                Shape::join([&[parts], &self.shape]),
                if parts == 1 { self.dtype } else { DataType::Float32 },
            )
            .quads(columns % 4 == 0)
            .workgroups(batch * parts * row_tiles * column_tiles)
            .run()?;

        let mut sum = Expr::from(y.pick(0, 0)?);
        for part in 1..parts {
            sum = sum + y.pick(0, part)?;
        }
        cx.map(sum.cast(self.dtype))
    }
}
