//! Determinants and inverses.

use super::reduce::extreme_position;
use crate::primitives::Reduction;
use crate::record::prelude::*;

/// Gaussian elimination with partial pivoting. Each step leaves matrices that are one smaller.
#[kernel(domain = "ai.onnx", since = 11, types = [floats])]
fn det(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let (batch, size) = square_matrices(&x)?;
    let count = batch.iter().product();
    if count == 0 {
        return Tensor::empty(batch.into(), x.dtype());
    }
    let stacked = cx.reshape(&x, [count, size, size])?;
    let mut matrices = cx.map(stacked.expr().widened())?;
    let mut product = Tensor::full(&[count, 1, 1], matrices.dtype(), 1)?;
    for rest in (0..size).rev() {
        let magnitudes = cx.map(matrices.narrow(2, 0, 1)?.expr().abs())?;
        let pivot_row = extreme_position(cx, &magnitudes, 1, Reduction::Max, false)?.expr();
        let [matrix, row, column] =
            [0, 1, 2].map(|axis| Expr::coordinate(&[count, rest, rest], axis));
        let entry =
            |row: &Expr, column: &Expr| matrices.at(&[matrix.clone(), row.clone(), column.clone()]);

        let (first, row, column) = (Expr::from(0), row + 1, column + 1);
        let pivot = entry(&pivot_row, &first);
        product = cx.map(pivot_row.eq(0).select(&pivot, -&pivot) * product)?;
        let swapped = row.eq(&pivot_row).select(0, &row);
        let factor = pivot.eq(0).select(0, entry(&swapped, &first) / &pivot);
        matrices = cx.map(entry(&swapped, &column) - factor * entry(&pivot_row, &column))?;
    }
    let product = cx.map(product.expr().cast(x.dtype()))?;
    cx.reshape(&product, batch)
}

/// Gauss-Jordan elimination with partial pivoting, of each matrix beside the identity. Each step
/// drops the column that it has cleared.
#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn inverse(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let (batch, size) = square_matrices(&x)?;
    if x.shape().elements() == 0 {
        return Ok(x);
    }
    let count = batch.iter().product();
    let places = |columns| [0, 1, 2].map(|axis| Expr::coordinate(&[count, size, columns], axis));
    let [matrix, row, column] = places(2 * size);
    let given = cx.reshape(&x, [count, size, size])?.at(&[matrix, row.clone(), column.clone()]);
    let identity = column.eq(row + size).cast(x.dtype());
    let mut matrices = cx.map(column.lt(size).select(given, identity).widened())?;
    for step in 0..size {
        let candidates = matrices.narrow(2, 0, 1)?.narrow(1, step, size - step)?;
        let magnitudes = cx.map(candidates.expr().abs())?;
        let best = extreme_position(cx, &magnitudes, 1, Reduction::Max, false)?;
        let pivot_row = best.expr().cast(DataType::Int32) + step;
        let [matrix, row, column] = places(2 * size - step - 1);
        let entry =
            |row: &Expr, column: &Expr| matrices.at(&[matrix.clone(), row.clone(), column.clone()]);

        let (first, column) = (Expr::from(0), column + 1);
        let scaled = entry(&pivot_row, &column) / entry(&pivot_row, &first);
        let swapped = row.eq(&pivot_row).select(step, &row);
        let cleared = entry(&swapped, &column) - entry(&swapped, &first) * &scaled;
        matrices = cx.map(row.eq(step).select(scaled, cleared))?;
    }
    let inverses = cx.map(matrices.expr().cast(x.dtype()))?;
    cx.reshape(&inverses, x.shape())
}

/// The sizes of the batch, and the size of a matrix.
fn square_matrices(x: &Tensor) -> Result<(&[usize], usize)> {
    match x.shape().split_last_chunk() {
        Some((batch, &[rows, columns])) if rows == columns => Ok((batch, rows)),
        _ => bail!("{x:?} holds no square matrices"),
    }
}
