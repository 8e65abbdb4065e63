//! The projections of one input, which a rewrite has joined. Each gives one output.
//!
//! Their weights are put side by side as they are uploaded, so the host keeps no second copy.

use super::decoder::swiglu;
use crate::ops::quantized::block_quantized::{BlockFormat, mat_mul_n_bits};
use crate::primitives::matmul;
use crate::record::Off;
use crate::record::prelude::*;

/// `operands` has each projection's matrix, and its bias unless none has one.
#[kernel(domain = "opweave", since = 1, types = [floats], note = "MatMuls and Adds that share their input")]
fn joint_projection(cx: &mut Context, x: Tensor, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let projections = by_projection(operands, cx.output_count(), 1)?;
    let project = |cx: &mut Context, operands: &[Tensor]| {
        let product = matmul(cx, &x, &operands[0])?;
        cx.map(operands[1..].iter().fold(product.expr(), |sum, bias| sum + bias))
    };
    let join = |position: usize| {
        cx.packed_side_by_side(&projections.iter().map(|own| &own[position]).collect::<Vec<_>>())
    };
    let joined: Option<Vec<_>> = (0..projections[0].len()).map(join).collect();
    let Some(joined) = joined.filter(|_| x.dtype().fits_gpu_buffer()) else {
        return projections.iter().map(|operands| project(cx, operands)).collect();
    };
    let widths = projections.iter().map(|own| own[0].shape()[own[0].rank() - 1]);
    split_columns(&project(cx, &joined)?, widths)
}

/// `operands` has each projection's codes, scales, any zero points, and any bias.
#[kernel(domain = "opweave", since = 1, types = [f16, f32], note = "MatMulNBits that share their input")]
fn joint_block_projection(
    cx: &mut Context,
    x: Tensor,
    operands: &[Tensor],
    #[attr(name = "K")] depth: usize,
    #[attr(default = 4)] bits: usize,
    #[attr] block_size: usize,
    #[attr] has_zero_points: bool,
    #[attr] widths: &[i64],
) -> Result<Vec<Tensor>> {
    let weights = 2 + usize::from(has_zero_points);
    let projections = by_projection(operands, widths.len(), weights)?;
    let widths: Vec<usize> = widths.iter().map(|&width| width as usize).collect();
    let project = |cx: &mut Context, operands: &[Tensor], columns| {
        let (x, codes, scales) = (x.clone(), operands[0].clone(), operands[1].clone());
        let (zeros, bias) = (operands[2..weights].first().cloned(), operands.get(weights).cloned());
        mat_mul_n_bits(
            cx, x, codes, scales, zeros, None, bias, depth, columns, bits, block_size, Off, None,
        )
    };
    let join = |position: usize| {
        end_to_end(cx, projections.iter().map(|own| &own[position]).collect(), &widths)
    };
    let Some(joined) = (0..projections[0].len()).map(join).collect::<Option<Vec<_>>>() else {
        let separate = projections.iter().zip(widths);
        return separate.map(|(operands, columns)| project(cx, operands, columns)).collect();
    };
    split_columns(&project(cx, &joined, widths.iter().sum())?, widths.into_iter())
}

/// `operands` has the codes, scales and any zero points of the gate, and then of the other projection.
#[kernel(domain = "opweave", since = 1, types = [f16, f32], note = "two MatMulNBits that meet in a SwiGLU")]
fn gated_block_projection(
    cx: &mut Context,
    x: Tensor,
    operands: &[Tensor],
    #[attr(name = "K")] depth: usize,
    #[attr(name = "N")] columns: usize,
    #[attr(default = 4)] bits: usize,
    #[attr] block_size: usize,
) -> Result<Tensor> {
    let halves = by_projection(operands, 2, 2)?;
    let project = |cx: &mut Context, operands: &[Tensor], columns, gate| {
        let format = BlockFormat { depth, bits, block_size }.checked(&x, &operands[0])?;
        let matrix = format.matrix(cx, [&operands[0], &operands[1]], operands.get(2), columns)?;
        matrix.multiply(cx, &x, gate)
    };
    let join = |(gate, up)| end_to_end(cx, vec![gate, up], &[columns; 2]);
    match halves[0].iter().zip(halves[1]).map(join).collect::<Option<Vec<_>>>() {
        Some(joined) => project(cx, &joined, 2 * columns, Some(swiglu)),
        None => {
            let gate = project(cx, halves[0], columns, None)?;
            let up = project(cx, halves[1], columns, None)?;
            cx.map(swiglu([gate.expr(), up.expr()]))
        }
    }
}

/// The operands of each of `count` projections, which have at least `least` each.
fn by_projection(operands: &[Tensor], count: usize, least: usize) -> Result<Vec<&[Tensor]>> {
    let each = operands.len().checked_div(count).unwrap_or(0);
    let fits = each >= least && each * count == operands.len();
    ensure!(fits, "{} operands do not make {count} projections", operands.len());
    Ok(operands.chunks(each).collect())
}

/// Weights that are stored column by column, as one vector, if all their columns are equally long.
fn end_to_end(cx: &Context, weights: Vec<&Tensor>, widths: &[usize]) -> Option<Tensor> {
    let length = weights[0].shape().elements().checked_div(widths[0]).filter(|&it| it > 0)?;
    let flatten = |(weight, width): (&Tensor, &usize)| {
        let count = length.checked_mul(*width).filter(|&it| it == weight.shape().elements())?;
        Some(weight.with_layout(weight.layout.reshaped(&[count].into())?))
    };
    let flat: Vec<_> = weights.into_iter().zip(widths).map(flatten).collect::<Option<_>>()?;
    cx.packed_side_by_side(&flat.iter().collect::<Vec<_>>())
}

fn split_columns(y: &Tensor, widths: impl Iterator<Item = usize>) -> Result<Vec<Tensor>> {
    let mut end = 0;
    let own_columns = |width| {
        end += width;
        y.narrow(y.rank().saturating_sub(1), end - width, width)
    };
    widths.map(own_columns).collect()
}
