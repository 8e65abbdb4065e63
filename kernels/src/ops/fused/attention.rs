//! The operator that the runtime's rewrites put in place of a spelled-out attention.

use super::score_edits::{Edit, Folded};
use crate::ops::tensor::shape::reshaped_sizes;
use crate::primitives::{attend, matmul, softmax, weigh_values};
use crate::record::prelude::*;
use crate::types::{axes_from, mark_axes};

/// A rewrite sees no shapes, so this gives what its pattern gives for any operands.
///
/// The `edits` name the nodes between the first product and the softmax, and `operands` are their
/// other inputs. With a `weights_target`, a Reshape follows the softmax.
#[kernel(domain = "opweave", since = 1, types = [floats], note = "MatMul, scale, cap, masks, Softmax, MatMul")]
fn scaled_attention(
    cx: &mut Context,
    q: Tensor,
    transposed_k: Tensor,
    v: Tensor,
    q_factor: Option<Tensor>,
    k_factor: Option<Tensor>,
    weights_target: Option<Host<Vec<i64>>>,
    operands: &[Tensor],
    #[attr] edits: &[String],
    #[attr] axis: i64,
    #[attr] spans_later_axes: bool,
    #[attr] zeroes_nan: bool,
    #[attr(default = false)] allowzero: bool,
) -> Result<Tensor> {
    let (q, q_factor) = defer_factor(cx, q, q_factor)?;
    let (transposed_k, k_factor) = defer_factor(cx, transposed_k, k_factor)?;
    let (factor, edits) = (q_factor * k_factor, Edit::list(cx, edits, operands)?);
    let weights_shape = |scores: &Shape| match &weights_target {
        Some(target) => reshaped_sizes(scores, target, allowzero),
        None => Ok(scores.clone()),
    };

    if let Some(products) = products_shape([&q, &transposed_k, &v])
        && let Some(folded) = Folded::new(cx, products.clone(), factor, &edits)
        && (axis == -1 || axis == folded.shape.rank() as i64 - 1)
    {
        let k = transposed_k.move_axis(-1, -2)?;
        let (working, weights) = (folded.working_shape.clone(), weights_shape(&folded.shape)?);
        let scoring = folded.scoring(zeroes_nan);
        if working == products && weights == products {
            return attend(cx, [&q, &k, &v], &scoring);
        }
        if weights.ends_with(matrix(&products))
            && let Ok(v) = v.broadcast_to(&batched(&weights, &v))
        {
            let q = q.broadcast_to(&batched(&products, &q))?;
            let k = k.broadcast_to(&batched(&products, &k))?;
            let [q, k, v] = [q, k, v].map(|x| cx.reshape(&x, batched(&working, &x)));
            let y = attend(cx, [&q?, &k?, &v?], &scoring)?;
            return cx.reshape(&y, batched(&weights, &y));
        }
    }

    let products = matmul(cx, &q, &transposed_k)?.expr() * factor;
    let scores = edits.iter().try_fold(products, |scores, edit| edit.apply(cx, scores))?;
    let scores = cx.map(scores)?;
    let rank = scores.rank();
    let marked = if spans_later_axes { axes_from(axis, rank) } else { mark_axes(&[axis], rank) };
    let weights = softmax(cx, &scores, &marked?)?;
    let weights = cx.reshape(&weights, weights_shape(scores.shape())?)?;
    weigh_values(cx, &weights, &v, zeroes_nan)
}

/// The shape of `q × transposed_k`, if all three are matrices of a type that the shaders take.
fn products_shape(operands @ [q, transposed_k, _]: [&Tensor; 3]) -> Option<Shape> {
    let suits = |x: &&Tensor| x.rank() >= 2 && x.dtype().widened() == DataType::Float32;
    let (q, k) = operands.iter().all(suits).then(|| (q.shape(), transposed_k.shape()))?;
    let batch = Shape::from(batch(q)).broadcast(batch(k)).ok()?;
    Some(Shape::join([&batch, &[matrix(q)[0], matrix(k)[1]]]))
}

fn batch(shape: &[usize]) -> &[usize] {
    &shape[..shape.len() - 2]
}

fn matrix(shape: &[usize]) -> &[usize] {
    &shape[shape.len() - 2..]
}

/// The shape of a matrix of `x` for each matrix of `scores`.
fn batched(scores: &Shape, x: &Tensor) -> Shape {
    Shape::join([batch(scores), matrix(x.shape())])
}

/// `x` times `factor`, as a tensor and a number that it is still to be multiplied by.
fn defer_factor(cx: &mut Context, x: Tensor, factor: Option<Tensor>) -> Result<(Tensor, f64)> {
    let Some(factor) = factor else { return Ok((x, 1.0)) };
    for (tensor, scalar) in [(&x, &factor), (&factor, &x)] {
        let is_scalar = scalar.shape().elements() == 1 && scalar.rank() <= tensor.rank();
        if let Some(number) =
            cx.known_scalar(scalar).filter(|_| is_scalar && scalar.dtype() == tensor.dtype())
        {
            return Ok((tensor.clone(), number.to_f64()));
        }
    }
    Ok((cx.map(x.expr() * factor)?, 1.0))
}
