//! Determinants.

use super::reduce::extreme_position;
use crate::primitives::Reduction;
use crate::record::prelude::*;

/// Gaussian elimination with partial pivoting. Each step leaves matrices that are one smaller.
#[kernel(domain = "ai.onnx", since = 11, types = [floats])]
fn det(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let (batch, size) = match x.shape().split_last_chunk() {
        Some((batch, &[rows, columns])) if rows == columns => (batch, rows),
        _ => bail!("{x:?} holds no square matrices"),
    };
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
