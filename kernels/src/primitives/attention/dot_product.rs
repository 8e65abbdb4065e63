//! Scaled dot-product attention.

use super::operands::{CodedHeads, Operands};
use super::scoring::Scoring;
use super::split;
use super::tiled::Threads;
use crate::primitives::matmul;
use crate::record::prelude::*;

/// `softmax(scoring(q × kᵀ)) × v`, where each operand is `[..., heads, length, size]`.
///
/// Leading axes broadcast. The result lies in memory with its heads inside its length.
pub(crate) fn attend(cx: &mut Context, tensors: [&Tensor; 3], scoring: &Scoring) -> Result<Tensor> {
    attend_to_codes(cx, tensors, [None, None], scoring)
}

/// The same. A few queries read the `codes` of `k` and `v` in their place.
pub(super) fn attend_to_codes(
    cx: &mut Context,
    [q, k, v]: [&Tensor; 3],
    codes: [Option<CodedHeads>; 2],
    scoring: &Scoring,
) -> Result<Tensor> {
    let ranks_fit = [q, k, v].iter().all(|operand| operand.rank() >= 2);
    ensure!(ranks_fit, "cannot attend with {q:?} to {k:?} and {v:?}");
    let Some(operands) = Operands::new([q, k, v], scoring) else {
        return step_by_step(cx, [q, k, v], scoring);
    };
    let y = if split::suits(&operands) {
        split::attend(cx, &operands, codes)?
    } else if let Some(threads) = Threads::choose(&cx.capabilities, &operands) {
        threads.attend(cx, &operands)?
    } else {
        return step_by_step(cx, [q, k, v], scoring);
    };
    let y = y.move_axis(operands.batch.rank().saturating_sub(1) as i64, -2)?;
    let queries = q.padded_rank(y.rank() - q.rank(), 0);
    Ok(y.varying_as(queries.shape()))
}

fn step_by_step(cx: &mut Context, [q, k, v]: [&Tensor; 3], scoring: &Scoring) -> Result<Tensor> {
    // Unscaled products can overflow `float16`.
    let [wide_q, wide_k] = [cx.map(q.expr().widened())?, cx.map(k.expr().widened())?];
    let scores = matmul(cx, &wide_q, &wide_k.move_axis(-1, -2)?)?;
    let bias = scoring.whole_bias(k.shape()[k.rank() - 2], wide_q.dtype());
    let scores = scoring.cap(scores.expr() * scoring.scale);
    let scores = scoring.kept.iter().fold(scores, |scores, kept| kept.select(scores, 0));
    let scores = cx.map(bias.map_or(scores.clone(), |bias| scores + bias))?;
    let weights = scoring.weights(cx, &scores)?;
    weigh_values(cx, &weights, v, scoring.zeroes_nan)
}

/// `weights × v` in the type of `v`. With `zeroes_nan`, a weight that is NaN counts as 0.
pub(crate) fn weigh_values(
    cx: &mut Context,
    weights: &Tensor,
    v: &Tensor,
    zeroes_nan: bool,
) -> Result<Tensor> {
    let weights = weights.expr();
    let weights = if zeroes_nan { weights.is_nan().select(0, &weights) } else { weights };
    let weights = cx.map(weights.cast(v.dtype()))?;
    matmul(cx, &weights, v)
}
