//! The standard attention operator.

use crate::primitives::{Attention, Stage, extend_past, merge_heads, split_heads};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 23, types = [floats])]
fn attention(
    cx: &mut Context,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Option<Tensor>,
    past_key: Option<Tensor>,
    past_value: Option<Tensor>,
    nonpad_kv_seqlen: Option<Tensor>,
    #[attr(default = false)] is_causal: bool,
    #[attr(default = 0)] q_num_heads: usize,
    #[attr(default = 0)] kv_num_heads: usize,
    #[attr(default = -1)] left_window_size: i64,
    #[attr(default = -1)] right_window_size: i64,
    #[attr(default = 0)] qk_matmul_output_mode: usize,
    #[attr] scale: Option<f32>,
    #[attr(default = 0.0)] softcap: f32,
    #[attr] _softmax_precision: Option<i64>,
) -> Result<(Tensor, Tensor, Tensor, Option<Tensor>)> {
    let stages = [Stage::Scaled, Stage::Capped, Stage::Biased, Stage::Weights];
    let Some(&stage) = stages.get(qk_matmul_output_mode) else {
        bail!("qk_matmul_output_mode {qk_matmul_output_mode} is not 0, 1, 2 or 3")
    };
    let is_flat = q.rank() == 3;
    let mut heads =
        |x: Tensor, count| if x.rank() == 3 { split_heads(cx, &x, count) } else { Ok(x) };
    let (q, k, v) = (heads(q, q_num_heads)?, heads(k, kv_num_heads)?, heads(v, kv_num_heads)?);
    let past = past_key.as_ref().and_then(|past| past.shape().get(2).copied()).unwrap_or(0);
    let (k, v) = (extend_past(cx, past_key, k)?, extend_past(cx, past_value, v)?);

    let mut attention = Attention::new(cx, [&q, &k, &v], scale)?;
    attention.cap(softcap);
    attention.may_mask_all =
        attn_mask.is_some() || nonpad_kv_seqlen.is_some() || left_window_size >= 0;
    if let Some(mask) = attn_mask {
        apply_mask(cx, &mut attention, &mask)?;
    }
    let mut position = attention.query() + past;
    if let Some(lengths) = nonpad_kv_seqlen {
        let length = attention.per_entry(cx, &lengths)?;
        attention.end_at(length.clone());
        position = attention.query() + length - q.shape()[2];
    }
    let right_window_size = if is_causal { 0 } else { right_window_size };
    if right_window_size >= 0 {
        attention.end_at(&position + (right_window_size.min(Attention::MAX_WINDOW) + 1));
    }
    if left_window_size >= 0 {
        attention.start_at(position - left_window_size.min(Attention::MAX_WINDOW));
    }
    let (y, scores) = attention.run(cx, (cx.output_count() > 3).then_some(stage))?;
    Ok((if is_flat { merge_heads(cx, &y)? } else { y }, k, v, scores))
}

/// A mask selects keys or adds to their scores, and hides those that it is too short for.
fn apply_mask(cx: &mut Context, attention: &mut Attention, mask: &Tensor) -> Result<()> {
    let keys = attention.sizes()[3];
    let mut mask = mask.clone();
    if let Some(&length) = mask.shape().last().filter(|&&length| length < keys) {
        attention.keep(attention.key().lt(length));
        let padded = mask.shape().with(mask.rank() - 1, keys);
        mask = cx.map(mask.at(&Expr::coordinates(&padded)))?;
    }
    let mask = attention.align(cx, &mask)?.expr();
    if mask.dtype() == DataType::Bool {
        attention.keep(mask);
    } else {
        attention.add_bias(mask);
    }
    Ok(())
}
