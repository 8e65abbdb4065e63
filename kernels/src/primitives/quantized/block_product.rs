//! Products with weights that are quantized in blocks and packed into bytes.

use std::ops::Range;

use super::Quantization;
use super::by_columns::{self, Blocks, Columns, Gate, MAX_HELD, Tiles};
use crate::primitives::{concat, matmul};
use crate::record::prelude::*;
use crate::types::capacity;

/// For more rows it pays to dequantize the weights first.
const MAX_ROWS: usize = 16;
/// And for more than these, to do that in the tiles of cooperative matrices.
const MAX_ROWS_BESIDE_MATRICES: usize = 4;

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
    /// `uint8` of `[columns, bytes]`.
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
    ///
    /// A `gate` joins the first half of the product's columns with the second.
    pub fn multiply(&self, cx: &mut Context, a: &Tensor, gate: Option<Gate>) -> Result<Tensor> {
        let last = a.rank() - 1;
        let (rows, columns) = (&a.shape()[..last], self.scales.shape()[0]);
        let with_columns = |columns| a.shape().select(0..last).then(&[columns].into());
        let weights = if by_columns::suits(a) { self.as_columns(cx)? } else { None };
        let most_rows = capacity(rows);
        let product = match weights {
            Some(weights)
                if most_rows > MAX_ROWS_BESIDE_MATRICES && weights.suit_matrices(cx, a) =>
            {
                weights.multiply_on_matrices(cx, a, with_columns(columns).checked()?)?
            }
            Some(weights) if most_rows <= MAX_ROWS => {
                let held = most_rows.min(MAX_HELD);
                let tiles = Tiles {
                    shape: with_columns(if gate.is_some() { columns / 2 } else { columns }),
                    held,
                    count: rows.iter().product::<usize>().div_ceil(held),
                    capacity: most_rows / held,
                    routes: None,
                    gate,
                };
                return by_columns::multiply(cx, a, weights, tiles);
            }
            Some(weights) if columns.is_multiple_of(4) => {
                let expand =
                    |cx: &mut Context, part| weights.expand(cx, part, self.depth, a.dtype());
                multiply_in_parts(cx, a, columns, expand)?
            }
            _ => multiply_computed(cx, a, columns, |row, column| self.weight(row, column))?,
        };
        let Some(gate) = gate else { return Ok(product) };
        let half = |first| product.narrow(last, first, columns / 2).map(|half| half.expr());
        cx.map(gate([half(0)?, half(columns / 2)?]))
    }

    pub(super) fn weight(&self, row: Expr, column: Expr) -> Expr {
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

    /// `None` unless a column is whole words, and its blocks lie in order.
    pub(super) fn as_columns(&self, cx: &mut Context) -> Result<Option<Columns>> {
        if self.row_blocks.is_some() || !self.codes.shape()[1].is_multiple_of(4) {
            return Ok(None);
        }
        let shape = self.scales.shape();
        let blocks = Blocks {
            bits: self.bits,
            size: self.block_size,
            scales: self.scales.clone(),
            zeros: self.zero_point(&Expr::coordinates(shape)).broadcast(shape),
            has_whole_zeros: self.zero_points.iter().all(|it| it.dtype() == DataType::Uint8),
        };
        Ok(Some(Columns { weights: cx.words(&self.codes)?, blocks: Some(blocks) }))
    }
}

/// Multiplies `a`, which is no scalar, by the matrix whose elements are `weight(row, column)`.
pub(crate) fn multiply_computed(
    cx: &mut Context,
    a: &Tensor,
    columns: usize,
    weight: impl Fn(Expr, Expr) -> Expr,
) -> Result<Tensor> {
    let depth = a.shape()[a.rank() - 1];
    let (all_rows, all_columns) = (Tensor::indices([depth, 1])?, Tensor::indices([columns])?);
    multiply_in_parts(cx, a, columns, |cx, part| {
        let columns = all_columns.narrow(0, part.start, part.len())?;
        let weights = weight(all_rows.expr(), columns.expr()).cast(a.dtype());
        cx.map_in_order(&weights.broadcast(&[depth, part.len()]), &[0, 1])
    })
}

/// Multiplies `a` by a matrix that is made in as many parts as it takes for each to fit one binding.
fn multiply_in_parts(
    cx: &mut Context,
    a: &Tensor,
    columns: usize,
    make: impl Fn(&mut Context, Range<usize>) -> Result<Tensor>,
) -> Result<Tensor> {
    let depth = a.shape()[a.rank() - 1];
    let elements = (cx.capabilities.binding_size / 4).min(1 << 28) as usize;
    let width = (elements / depth.max(1) / 4 * 4).max(4);
    let mut products = Vec::new();
    for first in (0..columns.max(1)).step_by(width) {
        let weights = make(cx, first..columns.min(first + width))?;
        products.push(matmul(cx, a, &weights)?);
    }
    concat(cx, &products, -1)
}
