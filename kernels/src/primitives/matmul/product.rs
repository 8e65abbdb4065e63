//! Matrix products by NumPy's rules.

use super::gemm::{Gemm, MAX_DEPTH};
use super::tile::Problem;
use super::{double, matvec};
use crate::ir::Source;
use crate::primitives::tensor::cut_weight;
use crate::primitives::{Reduction, concat, reduce};
use crate::record::prelude::*;
use crate::types::PerAxis;

/// `a × b` in their common type. Leading axes broadcast, and a vector counts as one row or column.
pub(crate) fn matmul(cx: &mut Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let mismatch = || format!("cannot multiply {a:?} by {b:?}");
    ensure!(a.rank() > 0 && b.rank() > 0 && a.dtype() == b.dtype(), "{}", mismatch());
    if b.rank() == 1 {
        let product = matmul(cx, a, &b.padded_rank(0, 1))?;
        return product.pick(product.rank() - 1, 0);
    }
    if a.rank() == 1 {
        let product = matmul(cx, &a.padded_rank(1, 0), b)?;
        return product.pick(product.rank() - 2, 0);
    }
    let (a_batch, [rows, depth]) = split_matrix(a);
    let (b_batch, [b_depth, columns]) = split_matrix(b);
    ensure!(depth == b_depth, "{}", mismatch());
    let batch = a_batch.broadcast_with(&b_batch).map_err(|error| error.within(mismatch()))?;
    let last = |x: &Tensor, back: usize| x.shape().select([x.rank() - back].into_iter());
    let shape = batch.clone().then(&last(a, 2)).then(&last(b, 1)).checked()?;

    if let Some(parts) = cut_weight(cx, b, b.rank() - 1, 1)? {
        let products: Vec<_> = parts.iter().map(|b| matmul(cx, a, b)).collect::<Result<_>>()?;
        return concat(cx, &products, -1);
    }
    if let Some(parts) = cut_weight(cx, a, a.rank() - 2, 1)? {
        let products: Vec<_> = parts.iter().map(|a| matmul(cx, a, b)).collect::<Result<_>>()?;
        return concat(cx, &products, -2);
    }

    let is_double = a.dtype() == DataType::Float64 && depth > 0 && shape.elements() > 0;
    if is_double && double::is_for_host(cx, [a, b], &shape) {
        return double::on_host(cx, [a, b], &batch, shape);
    }
    let is_tiled = a.dtype().widened() == DataType::Float32 && (1..=MAX_DEPTH).contains(&depth);
    if !(is_tiled || is_double) || shape.elements() == 0 {
        return sum_of_products(cx, a, b, shape.rank());
    }

    // When all share one right operand, the batch is just more rows.
    let shares_b = b_batch.iter().all(|&size| size == 1);
    let first_row_axis = if shares_b { 0 } else { batch.rank() };
    let (batch_axes, row_axes) = (0..first_row_axis, first_row_axis..shape.rank() - 1);
    let problem = Problem {
        batch: shape[batch_axes.clone()].iter().product(),
        rows: shape[row_axes.clone()].iter().product(),
        columns,
        depth,
    };
    // A constant has its depth in every run, whatever the model says of the other operand.
    let is_fixed = !matches!(b.source, Source::Device(_));
    let depths = [cx.capacity(a.shape(), [a.rank() - 1]), cx.capacity(b.shape(), [b.rank() - 2])];
    let capacity = Problem {
        batch: cx.capacity(&shape, batch_axes),
        rows: cx.capacity(&shape, row_axes),
        columns: cx.capacity(&shape, [shape.rank() - 1]),
        depth: if is_fixed { depth } else { depths[0].max(depths[1]) },
    };
    if is_double && double::is_thin(capacity) {
        return sum_of_products(cx, a, b, shape.rank());
    }

    let a = readable(cx, a)?.broadcast_to(&Shape::join([&batch, &[rows, depth]]))?;
    let mut b = readable(cx, b)?;
    if !shares_b {
        b = b.broadcast_to(&Shape::join([&batch, &[depth, columns]]))?;
    }
    if is_double {
        return double::tiled(cx, [a, b], [problem, capacity], shape);
    }
    if shares_b && matvec::suits(capacity, depth) {
        return matvec::matvec(cx, [a, b], [problem, capacity], shape);
    }
    let gemm = Gemm { problem, capacity, b: Some(b), shape, interleaved: false, dtype: a.dtype() };
    gemm.run(cx, depth, |dispatch| dispatch.constant("spatial", 0).input("a", a))
}

fn split_matrix(x: &Tensor) -> (Shape, [usize; 2]) {
    let (shape, batch_rank) = (x.shape(), x.rank() - 2);
    (shape.select(0..batch_rank), [shape[batch_rank], shape[batch_rank + 1]])
}

/// An operand is read many times, so it pays to put its rows in order once.
fn readable(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    let last = x.rank() - 1;
    if x.layout.strides[last] == 1 || x.shape()[last] == 1 { Ok(x.clone()) } else { cx.packed(x) }
}

/// The product of matrices of any type, with `rank` axes.
fn sum_of_products(cx: &mut Context, a: &Tensor, b: &Tensor, rank: usize) -> Result<Tensor> {
    let products = a.padded_rank(0, 1).expr().widened() * b.unsqueeze(&[-3])?.expr().widened();
    let marked: PerAxis<bool> = (0..=rank).map(|axis| axis == rank - 1).collect();
    let sums = reduce(cx, products, &marked, Reduction::Sum)?.pick(rank - 1, 0)?;
    cx.map(sums.expr().cast(a.dtype()))
}
