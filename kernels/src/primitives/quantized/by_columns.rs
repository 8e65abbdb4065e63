//! Weights that lie column by column: their products with few rows, and their expansion for many.

use std::ops::Range;

use crate::ir::{Template, builtin};
use crate::primitives::matmul::matvec;
use crate::primitives::matmul::tile::Problem;
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::bucket;

static BLOCK_MATVEC: Template = builtin!("quantized", "block_matvec");
static BLOCK_EXPAND: Template = builtin!("quantized", "block_expand");

const THREADS: usize = 256;
/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_DEPTH: usize = 1 << 20;
/// The rows that share one reading of the weights. Their sums stay in registers.
pub(super) const MAX_HELD: usize = 8;

/// The weights of a product.
pub(super) struct Columns {
    /// Floats of `[columns, depth]`, or with `blocks` words of codes.
    pub weights: Tensor,
    pub blocks: Option<Blocks>,
}

/// What the codes of each block mean.
pub(super) struct Blocks {
    pub bits: usize,
    pub size: usize,
    /// Both of `[columns, blocks]`.
    pub scales: Tensor,
    pub zeros: Expr,
    pub has_whole_zeros: bool,
}

impl Columns {
    fn words(&self) -> usize {
        self.weights.shape()[1] / if self.blocks.is_some() { 1 } else { 4 }
    }

    fn declare<'cx>(&self, dispatch: Dispatch<'cx>) -> Dispatch<'cx> {
        let dispatch = dispatch.uniform("words", self.words()).input("b", &self.weights);
        let Some(Blocks { bits, size, scales, zeros, has_whole_zeros }) = &self.blocks else {
            return dispatch.quads(true).constant("word_size", 4);
        };
        dispatch
            .constant("word_size", 32 / bits)
            .constant("has_whole_zeros", *has_whole_zeros)
            .uniform("blocks", scales.shape()[1])
            .uniform("block_shift", (size * bits / 32).ilog2())
            .input("scale", scales)
            .input("zero", zeros)
    }

    /// What the codes of these `columns`, which are whole quads, stand for, as `[depth, columns]`.
    pub fn expand(
        &self,
        cx: &mut Context,
        columns: Range<usize>,
        depth: usize,
        dtype: DataType,
    ) -> Result<Tensor> {
        /// The words of a thread, which share a line of the cache.
        const RUN: usize = 4;

        let [weights] = (self.declare(cx.dispatch(&BLOCK_EXPAND)))
            .constant("run", RUN)
            .uniform("first_column", columns.start)
            .uniform("width", columns.len())
            .uniform("depth", depth)
            .output("y", [depth, columns.len()], dtype)
            .quads(true)
            .threads(columns.len() / 4 * self.words().div_ceil(RUN))
            .run()?;
        Ok(weights)
    }
}

/// The rows of a product, in tiles that read the weights once each.
pub(super) struct Tiles<'a> {
    /// Of the result: its rows, and then its columns.
    pub shape: Shape,
    /// The rows of a tile.
    pub held: usize,
    pub count: usize,
    /// The count at the top of its bucket.
    pub capacity: usize,
    /// Without it, tiles have the rows in order.
    pub routes: Option<Routes<'a>>,
}

/// For weights that are a stack of matrices.
pub(super) struct Routes<'a> {
    /// The row in each place of each tile, or -1.
    pub slots: &'a Tensor,
    /// The matrix of each row, which is the same throughout a tile.
    pub matrices: &'a Tensor,
}

/// Whether `a` can be multiplied here.
pub(super) fn suits(a: &Tensor) -> bool {
    let depth = a.shape()[a.rank() - 1];
    a.dtype().widened() == DataType::Float32
        && a.shape().elements() > 0
        && depth.is_multiple_of(4)
        && depth <= MAX_DEPTH
}

/// If the result has more rows than `a`, each row of `a` serves as many neighbours.
pub(super) fn multiply(cx: &mut Context, a: &Tensor, b: Columns, tiles: Tiles) -> Result<Tensor> {
    let Tiles { shape, held, count, capacity, routes } = tiles;
    let (depth, columns) = (a.shape()[a.rank() - 1], shape[shape.rank() - 1]);
    let rows = shape.elements() / columns.max(1);
    // With few results, latency counts; with many, fewer barriers do.
    let quads = columns.div_ceil(4);
    let to_fill = 1024 * cx.capabilities.compute_units / (capacity * quads).max(1);
    let lanes = (bucket(to_fill + 1) / 2).clamp(8, THREADS).min(bucket(b.words()));

    // A row that is routed is never alone, so no normalization moves into the shader.
    let most_rows = (capacity * held).max(if routes.is_some() { 2 } else { 1 });
    let problem = Problem { batch: 1, rows: most_rows, columns, depth };
    let mut dispatch = matvec::with_rows(cx.dispatch(&BLOCK_MATVEC), a.clone(), problem)
        .constant("lanes", lanes)
        .constant("held", held)
        .uniform("rows", rows)
        .uniform("tiles", count)
        .uniform("columns", columns)
        .uniform("depth", depth);
    dispatch = b.declare(dispatch);
    if let Some(Routes { slots, matrices }) = routes {
        let uses = rows / (a.shape().elements() / depth);
        dispatch = dispatch.uniform("uses", uses).input("slots", slots).input("matrices", matrices);
    }
    let [y] = dispatch
        .output("y", shape, a.dtype())
        .quads(columns % 4 == 0)
        .products(&[rows, columns, depth])
        .workgroups((count * quads).div_ceil(THREADS / lanes))
        .run()?;
    Ok(y)
}
