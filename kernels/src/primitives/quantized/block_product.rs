//! Products with weights that are quantized in blocks and packed into bytes.

use super::Quantization;
use crate::ir::{Template, builtin};
use crate::primitives::matmul::matvec;
use crate::primitives::matmul::tile::Problem;
use crate::primitives::{concat, matmul};
use crate::record::prelude::*;
use crate::types::{bucket, capacity};

static BLOCK_MATVEC: Template = builtin!("quantized", "block_matvec");

const THREADS: usize = 256;
/// For more rows it pays to dequantize the weights first.
const MAX_ROWS: usize = 16;
/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_DEPTH: usize = 1 << 22;

/// The `int32` code at `coordinates` of `bytes`, whose last axis is packed from the low bits up.
///
/// `bits` is 2, 4 or 8.
pub(crate) fn unpack(bytes: &Tensor, coordinates: &[Expr], bits: usize) -> Expr {
    let Some((position, outer)) = coordinates.split_last().filter(|_| bits < 8) else {
        return bytes.at(coordinates).cast(DataType::Int32);
    };
    let per_byte = 8 / bits;
    let byte = bytes.at(&[outer, &[position >> per_byte.ilog2() as usize]].concat());
    (byte.cast(DataType::Int32) >> ((position & (per_byte - 1)) * bits)) & ((1_usize << bits) - 1)
}

/// A matrix of `[depth, columns]`, each column of which is stored as blocks of packed codes.
pub(crate) struct BlockMatrix {
    /// `uint8` of `[columns, bytes]`, in whole blocks.
    pub codes: Tensor,
    /// Of `[columns, blocks]`.
    pub scales: Tensor,
    /// Like the scales, or packed like the codes. By default, the middle of the codes' range.
    pub zero_points: Option<Tensor>,
    /// The block whose scale each row takes, if that is not the one it lies in.
    pub row_blocks: Option<Tensor>,
    pub depth: usize,
    pub bits: usize,
    /// A power of two, and at least 16.
    pub block_size: usize,
}

impl BlockMatrix {
    /// `a × self`, where the last axis of `a` has the size `depth`.
    pub fn multiply(&self, cx: &mut Context, a: &Tensor) -> Result<Tensor> {
        let rows = &a.shape()[..a.rank() - 1];
        let is_few = capacity(rows) <= MAX_ROWS && a.shape().elements() > 0;
        let suits = a.dtype().widened() == DataType::Float32
            && self.depth.is_multiple_of(4)
            && self.depth <= MAX_DEPTH
            && self.row_blocks.is_none();
        if is_few && suits {
            return self.multiply_few_rows(cx, a, rows);
        }
        let columns = self.scales.shape()[0];
        multiply_computed(cx, a, columns, |row, column| self.weight(row, column))
    }

    fn weight(&self, row: Expr, column: Expr) -> Expr {
        let block = match &self.row_blocks {
            Some(blocks) => blocks.padded_rank(0, 1).expr().checked_id(self.scales.shape()[1]),
            None => &row >> self.block_size.ilog2() as usize,
        };
        let block = [column.clone(), block];
        let quantization = Quantization::new(self.scales.at(&block), Some(self.zero_point(&block)));
        quantization.dequantize(unpack(&self.codes, &[column, row], self.bits))
    }

    fn zero_point(&self, block: &[Expr]) -> Expr {
        let zero_point = match &self.zero_points {
            Some(packed) if packed.dtype() == DataType::Uint8 => unpack(packed, block, self.bits),
            Some(zero_points) => zero_points.at(block),
            None => Expr::from(1_usize << (self.bits - 1)),
        };
        zero_point.cast(DataType::Float32)
    }

    fn multiply_few_rows(&self, cx: &mut Context, a: &Tensor, rows: &[usize]) -> Result<Tensor> {
        let codes = cx.words(&self.codes)?;
        let (columns, words) = (codes.shape()[0], codes.shape()[1]);
        let shape = a.shape().select(0..rows.len()).then(&[columns].into());
        let problem = Problem { batch: 1, rows: capacity(rows), columns, depth: self.depth };
        // With few results, latency counts; with many, fewer barriers do.
        let quads = columns.div_ceil(4);
        let to_fill = 1024 * cx.capabilities.compute_units / (problem.rows * quads).max(1);
        let lanes = (bucket(to_fill + 1) / 2).clamp(8, THREADS).min(bucket(words));
        let rows = rows.iter().product::<usize>();
        let blocks = self.scales.shape();
        let [y] = matvec::with_rows(cx.dispatch(&BLOCK_MATVEC), a.clone(), problem)
            .constant("bits", self.bits)
            .constant("lanes", lanes)
            .uniform("rows", rows)
            .uniform("columns", columns)
            .uniform("depth", self.depth)
            .uniform("words", words)
            .uniform("block_shift", (self.block_size * self.bits / 32).ilog2())
            .input("b", codes)
            .input("scale", &self.scales)
            .input("zero", self.zero_point(&Expr::coordinates(blocks)).broadcast(blocks))
            .output("y", &shape, a.dtype())
            .quads(columns % 4 == 0)
            .products(&[rows, columns, self.depth])
            .workgroups((rows * quads).div_ceil(THREADS / lanes))
            .run()?;
        Ok(y)
    }
}

/// Multiplies `a`, which is no scalar, by the matrix whose elements are `weight(row, column)`.
///
/// The matrix is computed in as many parts as it takes for each to fit one binding.
pub(crate) fn multiply_computed(
    cx: &mut Context,
    a: &Tensor,
    columns: usize,
    weight: impl Fn(Expr, Expr) -> Expr,
) -> Result<Tensor> {
    let depth = a.shape()[a.rank() - 1];
    let elements = (cx.capabilities.binding_size / 4).min(1 << 28) as usize;
    let width = (elements / depth.max(1) / 4 * 4).max(1);
    let (all_rows, all_columns) = (Tensor::indices([depth, 1])?, Tensor::indices([columns])?);
    let mut products = Vec::new();
    for first in (0..columns.max(1)).step_by(width) {
        let part = all_columns.narrow(0, first, width.min(columns - first))?;
        let weights = weight(all_rows.expr(), part.expr()).cast(a.dtype());
        let weights = cx.map_in_order(&weights.broadcast(&[depth, part.shape()[0]]), &[0, 1])?;
        products.push(matmul(cx, a, &weights)?);
    }
    concat(cx, &products, -1)
}
