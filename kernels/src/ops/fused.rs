//! The operators that the runtime's rewrites put in place of spelled-out patterns.
//!
//! A rewrite sees no shapes, so each of these gives what its pattern gives for any operands.

use crate::prelude::*;
use crate::primitives::{self, attention, matmul, softmax};
use crate::shape::{axes_from, mark_axes};

#[kernel(domain = "opweave", since = 1, types = [floats], note = "a spelled-out layer or RMS normalization")]
fn normalize(
    cx: &mut Context,
    x: Tensor,
    #[attr] axes: &[i64],
    #[attr] centred: bool,
    #[attr] epsilon: f32,
    #[attr] least_rank: usize,
) -> Result<Tensor> {
    let y = primitives::normalize(cx, &x, &mark_axes(axes, x.rank())?, centred, epsilon)?;
    cx.map(y.padded_rank(least_rank.saturating_sub(x.rank()), 0).expr().cast(x.dtype()))
}

#[kernel(domain = "opweave", since = 1, types = [floats], note = "MatMul, scale, mask, Softmax, MatMul")]
fn scaled_attention(
    cx: &mut Context,
    q: Tensor,
    transposed_k: Tensor,
    v: Tensor,
    scale: Option<Tensor>,
    mask: Option<Tensor>,
    #[attr] divides: bool,
    #[attr] axis: i64,
    #[attr] spans_later_axes: bool,
) -> Result<Tensor> {
    let rank = q.rank().max(transposed_k.rank());
    let factor = match &scale {
        Some(scale) => scale.known_scalar().filter(|_| scale.shape().elements() == 1),
        None => Some(1.0.into()),
    };
    let is_plain = [&q, &transposed_k, &v]
        .iter()
        .all(|x| x.rank() >= 2 && x.dtype().widened() == DataType::Float32)
        && [&scale, &mask]
            .into_iter()
            .flatten()
            .all(|x| x.rank() <= rank && x.dtype() == q.dtype())
        && (axis == -1 || axis == rank as i64 - 1);
    if let Some(factor) = factor.filter(|_| is_plain) {
        let factor = if divides { factor.to_f64().recip() } else { factor.to_f64() };
        let k = transposed_k.move_axis(-1, -2)?;
        return attention(cx, [&q, &k, &v], factor as f32, mask.map(Expr::from));
    }

    let mut scores = matmul(cx, &q, &transposed_k)?.expr();
    if let Some(scale) = scale {
        scores = if divides { scores / scale } else { scores * scale };
    }
    let scores = cx.map(mask.map_or(scores.clone(), |mask| scores + mask))?;
    let rank = scores.rank();
    let marked = if spans_later_axes { axes_from(axis, rank) } else { mark_axes(&[axis], rank) };
    let weights = softmax(cx, &scores, &marked?)?;
    matmul(cx, &weights, &v)
}
