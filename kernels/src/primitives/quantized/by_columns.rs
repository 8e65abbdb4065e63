//! Weights that lie column by column: their products, and their expansion to floats.

use std::ops::Range;

use crate::ir::{Template, builtin};
use crate::primitives::matmul::gemm::Gemm;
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
/// From so many weights on, a thread reads four words at once.
const LARGE: usize = 1 << 24;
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

    fn word_size(&self) -> usize {
        self.blocks.as_ref().map_or(4, |blocks| 32 / blocks.bits)
    }

    /// Whether each column is quads of words, none of which crosses a block.
    fn has_quads_of_codes(&self) -> bool {
        self.words().is_multiple_of(4)
            && self.blocks.as_ref().is_some_and(|it| it.size * it.bits >= 128)
    }

    /// With `quads`, four words of codes are read at once.
    fn declare<'cx>(&self, dispatch: Dispatch<'cx>, quads: bool) -> Dispatch<'cx> {
        let dispatch = (dispatch.constant("word_size", self.word_size()))
            .uniform("words", self.words())
            .input("b", &self.weights);
        let Some(Blocks { bits, size, scales, zeros, has_whole_zeros }) = &self.blocks else {
            return dispatch.quads(true);
        };
        dispatch
            .quads(quads)
            .constant("has_whole_zeros", *has_whole_zeros)
            .uniform("blocks", scales.shape()[1])
            .uniform("block_shift", (size * bits / 32).ilog2())
            .input("scale", scales)
            .input("zero", zeros)
    }

    /// Whether cooperative matrices can multiply `a` by these, dequantizing in the tile.
    pub fn suit_matrices(&self, cx: &Context, a: &Tensor) -> bool {
        // The shader reads the scales' bits from their buffer, which a single constant lacks.
        let is_exact = |it: &Blocks| {
            it.has_whole_zeros
                && it.bits >= 4
                && it.scales.dtype() == DataType::Float16
                && it.scales.shape().elements() > 1
                && it.scales.layout.is_contiguous()
        };
        a.dtype() == DataType::Float16
            && cx.capabilities.matrices_for(a.dtype()).is_some()
            && self.has_quads_of_codes()
            && self.blocks.as_ref().is_some_and(is_exact)
    }

    /// `a × self` as a tensor of `shape`, if they [suit matrices](Self::suit_matrices).
    pub fn multiply_on_matrices(
        &self,
        cx: &mut Context,
        a: &Tensor,
        shape: Shape,
    ) -> Result<Tensor> {
        let last = a.rank() - 1;
        let (columns, depth) = (shape[last], a.shape()[last]);
        let problem = Problem { batch: 1, rows: a.shape().elements() / depth, columns, depth };
        let capacity = Problem { rows: cx.capacity(a.shape(), 0..last), ..problem };
        let a = cx.contiguous(a)?;
        let gemm = Gemm { problem, capacity, b: None, shape, interleaved: false, dtype: a.dtype() };
        gemm.run(cx, depth, |dispatch| {
            self.declare(dispatch, true).constant("spatial", 0).input("a", a)
        })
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

        let [weights] = (self.declare(cx.dispatch(&BLOCK_EXPAND), false))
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
    /// Joins the first half of the product's columns with the second, to give those of the result.
    pub gate: Option<Gate>,
}

pub(crate) type Gate = fn([Expr; 2]) -> Expr;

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
    let Tiles { shape, held, count, capacity, routes, gate } = tiles;
    let (depth, columns) = (a.shape()[a.rank() - 1], shape[shape.rank() - 1]);
    let rows = shape.elements() / columns.max(1);
    let halves = if gate.is_some() { 2 } else { 1 };
    let (all_columns, quads) = (halves * columns, columns.div_ceil(4));
    // A small product takes as long as one thread's code does, so that is kept short.
    let run = if b.has_quads_of_codes() && all_columns * depth >= LARGE { 4 } else { 1 };
    // A row that is routed is never alone, so no normalization moves into the shader.
    let most_rows = (capacity * held).max(if routes.is_some() { 2 } else { 1 });
    let problem = Problem { batch: 1, rows: most_rows, columns: all_columns, depth };
    let is_padded = b.words() * b.word_size() != depth;
    // Each thread would spend a third of its work on normalizing what it multiplies.
    let stages = run == 4
        && !is_padded
        && matvec::may_normalize(problem)
        && 8 * bucket(depth) <= cx.capabilities.workgroup_memory;
    // With few results, latency counts; with many, fewer barriers do.
    let work = ("block_matvec", [capacity, held, all_columns, depth, b.words()], a.dtype());
    let (lanes, decision) = cx.capabilities.choose_to_fill(work, |units| {
        let threads = if stages { 1024 } else { 2048 };
        let to_fill = threads * units / (capacity * quads * halves).max(1);
        (bucket(to_fill + 1) / 2).min(bucket(b.words() / run)).clamp(8, THREADS / halves)
    });

    let mut dispatch = matvec::with_rows(cx.dispatch(&BLOCK_MATVEC), a.clone(), problem)
        .octets(depth.is_multiple_of(8))
        .decided(decision)
        .constant("lanes", lanes)
        .constant("held", held)
        .constant("run", run)
        .constant("has_tiles", capacity > 1 || routes.is_some())
        .constant("is_padded", is_padded)
        .constant("staged_depth", if stages { bucket(depth) } else { 0 })
        .uniform("rows", rows)
        .divisor("tiles", count)
        .uniform("columns", columns)
        .uniform("depth", depth);
    dispatch = b.declare(dispatch, run == 4);
    if let Some(gate) = gate {
        dispatch = dispatch.function("gate", [DataType::Float32; 2], gate);
    }
    if let Some(Routes { slots, matrices }) = routes {
        let uses = rows / (a.shape().elements() / depth);
        dispatch = dispatch.divisor("uses", uses).input("slots", slots).input("matrices", matrices);
    }
    let [y] = dispatch
        .output("y", shape, a.dtype())
        .quads(columns % 4 == 0)
        .products(&[rows, all_columns, depth])
        .workgroups((count * quads * halves).div_ceil(THREADS / lanes))
        .run()?;
    Ok(y)
}
