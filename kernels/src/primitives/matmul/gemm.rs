//! The tiled matrix product behind MatMul and Conv.

use super::tile::{self, Choice, Problem};
use crate::host::Op;
use crate::ir::{Action, Formula, Leaf, Source, Template, builtin};
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::{Access, Matrices};

static GEMM: Template = builtin!("matmul", "gemm");
static GEMM_MATRIX: Template = builtin!("matmul", "gemm_matrix");

/// With slabs of 16 and at most 65,535 iterations of a loop on Mesa 22, one part holds this much.
pub(crate) const MAX_DEPTH: usize = 1 << 19;

/// A batch of products of float matrices, `[rows, depth] × [depth, columns]`.
pub(crate) struct Gemm {
    pub problem: Problem,
    /// The problem with each size that may vary at the top of its bucket. It decides the tile.
    pub capacity: Problem,
    /// Of shape `[batch, depth, columns]`, in row-major order. On cooperative matrices, the caller
    /// may declare words of codes instead.
    pub b: Option<Tensor>,
    /// The shape of the result, whose elements are `[batch, rows, columns]`.
    pub shape: Shape,
    /// Whether they are `[rows, batch, columns]` instead.
    pub interleaved: bool,
    pub dtype: DataType,
}

impl Gemm {
    /// Runs the product. `left` declares the input `a`, whose rows are made of runs of `run` elements.
    pub fn run(
        self,
        cx: &mut Context,
        run: usize,
        left: impl for<'cx> FnOnce(Dispatch<'cx>) -> Dispatch<'cx>,
    ) -> Result<Tensor> {
        let Problem { rows, depth, .. } = self.problem;
        let matrices = cx.capabilities.matrices_for(self.dtype);
        let is_coded = self.b.is_none();
        let choice = tile::choose(self.capacity, self.dtype, is_coded, &cx.capabilities, matrices);
        let tile = choice.tile;
        let dispatch = match matrices {
            None => cx.dispatch(&GEMM).constant("teams", tile.teams),
            Some(matrices) => cx.dispatch(&GEMM_MATRIX).matrices(matrices),
        };
        let dispatch = left(dispatch)
            .quads(run.is_multiple_of(4))
            .octets(run.is_multiple_of(8) && matrices.is_some())
            .constant("is_ragged", depth % tile.slab != 0 || depth != self.capacity.depth);
        let parts =
            self.dispatch(dispatch, choice, matrices, [rows.div_ceil(tile.rows()), depth])?;
        self.join(cx, &parts)
    }

    /// Completes a dispatch that has its left operand, and gives the sums of each part.
    /// Its workgroups take so many `row_tiles`, and share the `split_depth`.
    pub fn dispatch(
        &self,
        mut dispatch: Dispatch,
        Choice { tile, parts, decision, .. }: Choice,
        matrices: Option<Matrices>,
        [row_tiles, split_depth]: [usize; 2],
    ) -> Result<Tensor> {
        let Problem { batch, rows, columns, depth } = self.problem;
        let column_tiles = columns.div_ceil(tile.columns());
        let (batch_stride, row_stride) =
            if self.interleaved { (columns, batch * columns) } else { (rows * columns, columns) };
        if let Some(b) = &self.b {
            dispatch = (dispatch.input("b", b))
                .quads(columns % 4 == 0)
                .octets(columns % 8 == 0 && matrices.is_some());
        }
        if let Some(matrices) = matrices {
            dispatch = dispatch.constant("strip", tile.strip(matrices));
        }
        let part_type = if parts == 1 { self.dtype } else { DataType::Float32 };
        let [y] = dispatch
            .output("y", Shape::from([parts]).then(&self.shape), part_type)
            .quads(columns % 4 == 0)
            .constant("grid_x", tile.grid[0])
            .constant("grid_y", tile.grid[1])
            .constant("share_columns", tile.share[0])
            .constant("share_rows", tile.share[1])
            .constant("slab", tile.slab)
            .uniform("rows", rows)
            .uniform("columns", columns)
            .uniform("depth", depth)
            .divisor("row_tiles", row_tiles)
            .divisor("column_tiles", column_tiles)
            .divisor("parts", parts)
            .uniform("part_depth", split_depth.div_ceil(parts).next_multiple_of(tile.slab))
            .uniform("y_part_stride", self.shape.elements())
            .uniform("y_batch_stride", batch_stride)
            .uniform("y_row_stride", row_stride)
            .products(&[batch, rows, columns, depth])
            .decided(decision)
            .workgroups(batch * parts * row_tiles * column_tiles)
            .run()?;
        Ok(y)
    }

    /// The product, from the sums of its `parts`.
    pub fn join(&self, cx: &mut Context, parts: &Tensor) -> Result<Tensor> {
        if parts.shape()[0] == 1 { parts.pick(0, 0) } else { add_parts(cx, parts, self.dtype) }
    }
}

/// The sum of dense partial results along their first axis, as a map that fuses like any other.
///
/// It is written as a formula, since building it as an expression would cost more than all else
/// that a product needs to be planned.
fn add_parts(cx: &mut Context, parts: &Tensor, dtype: DataType) -> Result<Tensor> {
    let first = parts.pick(0, 0)?;
    let (access, wide) = (first.layout.access(), parts.dtype());
    let mut formula = Formula::default();
    for part in 0..parts.shape()[0] {
        let access =
            Access { offset: (part * first.shape().elements()) as isize, ..access.clone() };
        let term =
            formula.push_leaf(Leaf { source: parts.source.clone(), dtype: wide, access }, None);
        let sum = Action::Apply(Op::Add, [formula.result, term, formula.result]);
        formula.result = if part == 0 { term } else { formula.push(wide, sum) };
    }
    if dtype != wide {
        formula.result = formula.push(dtype, Action::Apply(Op::Narrow, [formula.result; 3]));
    }
    let buffer = cx.record_map(formula, first.shape())?;
    Tensor::dense(first.shape().clone(), dtype, Source::Device(buffer))
}
