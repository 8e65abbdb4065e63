//! The attention of language models, with its cache.

use super::cache_codes::CacheCodes;
use super::rotary::Rotation;
use super::sliding::{Slid, Window};
use super::span::Span;
use crate::primitives::{Attention, Stage, merge_heads, normalize, split_heads};
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32])]
fn group_query_attention(
    cx: &mut Context,
    query: Tensor,
    key: Option<Tensor>,
    value: Option<Tensor>,
    past_key: Option<Tensor>,
    past_value: Option<Tensor>,
    seqlens_k: Tensor,
    total_sequence_length: Host<i64>,
    cos_cache: Option<Tensor>,
    sin_cache: Option<Tensor>,
    position_ids: Option<Tensor>,
    attention_bias: Option<Tensor>,
    head_sink: Option<Tensor>,
    k_scale: Option<Tensor>,
    v_scale: Option<Tensor>,
    q_norm_weight: Option<Tensor>,
    k_norm_weight: Option<Tensor>,
    query_seqlens: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr] kv_num_heads: usize,
    #[attr] scale: Option<f32>,
    #[attr(default = 0.0)] softcap: f32,
    #[attr(default = true)] causal: bool,
    #[attr(default = -1)] local_window_size: i64,
    #[attr(default = -1)] smooth_softmax: i64,
    #[attr(default = false)] do_rotary: bool,
    #[attr(name = "rotary_interleaved", default = false)] interleaved: bool,
    #[attr(default = 0)] qk_output: i64,
    #[attr(default = 1e-6)] qk_norm_epsilon: f32,
    #[attr] q_norm_epsilon: Option<f32>,
    #[attr] k_norm_epsilon: Option<f32>,
    #[attr(default = false)] sliding_window_cache: bool,
    #[attr(default = "NONE")] k_quant_type: &str,
    #[attr(default = "NONE")] v_quant_type: &str,
    #[attr] kv_cache_bit_width: Option<usize>,
) -> Result<(Tensor, Tensor, Tensor, Option<Tensor>)> {
    let [q, k, v] = split_operands(cx, &query, key.zip(value), num_heads, kv_num_heads)?;
    let mut q = normalize_heads(cx, q, q_norm_weight, q_norm_epsilon.unwrap_or(qk_norm_epsilon))?;
    let mut k = normalize_heads(cx, k, k_norm_weight, k_norm_epsilon.unwrap_or(qk_norm_epsilon))?;
    let total = *total_sequence_length;
    let span = Span::new(cx, &q, &seqlens_k, total, query_seqlens, sliding_window_cache)?;

    if do_rotary {
        let Some((cos, sin)) = cos_cache.zip(sin_cache) else {
            bail!("do_rotary needs cos_cache and sin_cache")
        };
        let positions = match position_ids {
            Some(ids) => span.positions(&ids, &q)?,
            None => span.own_positions(&q),
        };
        let width = 2 * cos.shape().last().copied().unwrap_or(0);
        let rotation = Rotation { tables: [&cos, &sin], positions, width, interleaved };
        q = rotation.apply(cx, &q)?;
        if k.shape().elements() > 0 {
            k = rotation.apply(cx, &k)?;
        }
    }

    let bits = kv_cache_bit_width.filter(|&bits| bits > 0);
    let key_codes = CacheCodes::new(cx, (k_quant_type, bits), k_scale, past_key.as_ref(), &k)?;
    let value_codes = CacheCodes::new(cx, (v_quant_type, bits), v_scale, past_value.as_ref(), &v)?;
    let k = key_codes.as_ref().map_or(Ok(k.clone()), |codes| codes.encode(cx, &k))?;
    let v = value_codes.as_ref().map_or(Ok(v.clone()), |codes| codes.encode(cx, &v))?;
    let ([present_key, present_value], [k, v], first_key) = if sliding_window_cache {
        let window = Window::new(&span, [past_key, past_value], [k, v], local_window_size)?;
        let Slid { present, seen, first } = window.slide(cx)?;
        (present, seen, Some(first))
    } else {
        let (k, v) = span.extend(cx, [past_key, past_value], [k, v])?;
        let seen = [k.narrow(2, 0, span.total)?, v.narrow(2, 0, span.total)?];
        ([k, v], seen, None)
    };
    let codes = [(&key_codes, &k), (&value_codes, &v)].map(|(it, x)| it.as_ref()?.readable(x));
    let k = key_codes.map_or(Ok(k.clone()), |codes| codes.decode(cx, &k, q.dtype()))?;
    let v = value_codes.map_or(Ok(v.clone()), |codes| codes.decode(cx, &v, q.dtype()))?;

    let mut attention = Attention::new(cx, [&q, &k, &v], scale)?;
    attention.offer_codes(codes)?;
    attention.cap(softcap);
    let smoothing = (smooth_softmax == 1).then(|| Tensor::full(&[1], q.dtype(), 0));
    if let Some(sink) = head_sink.or(smoothing.transpose()?) {
        attention.add_sink(cx, &sink)?;
    }
    if let Some(bias) = attention_bias {
        let mut bias = bias.narrow(3, 0, span.total)?;
        if let Some(first) = first_key.clone() {
            bias = columns_from(cx, &bias, first, k.shape()[2])?;
        }
        attention.add_bias(attention.align(cx, &bias)?);
    }
    let among_keys = |position: Expr| first_key.iter().fold(position, |place, first| place - first);
    let own = among_keys(span.past(5) + attention.query());
    attention.end_at(if causal { &own + 1 } else { among_keys(span.last(5)) + 1 });
    if local_window_size > 0 {
        attention.start_at(own - (local_window_size.min(Attention::MAX_WINDOW) - 1));
    }
    let stage = match qk_output {
        1 => Some(Stage::Biased),
        2 => Some(Stage::Weights),
        _ => None,
    };
    let is_shown = stage.is_some() && sliding_window_cache;
    ensure!(!is_shown, Unsupported, "the scores of a sliding cache cannot be an output");
    let (y, scores) = attention.run(cx, stage)?;
    // This operator shows the score of a hidden key as zero.
    let scores = scores.map(|scores| cx.map(scores.expr().eq(f32::NEG_INFINITY).select(0, scores)));
    Ok((merge_heads(cx, &y)?, present_key, present_value, scores.transpose()?))
}

/// So many columns of `bias`, from each entry's `first` on.
fn columns_from(cx: &mut Context, bias: &Tensor, first: Expr, count: usize) -> Result<Tensor> {
    let first = cx.map(first)?;
    let first = cx.reshape(&first, [first.shape().elements(), 1, 1, 1])?;
    let mut coordinates = Expr::coordinates(&bias.shape().with(3, count));
    coordinates[3] = &coordinates[3] + first;
    cx.map(bias.at(&coordinates))
}

/// The queries, keys and values as heads. Without the last two, `query` holds all three.
fn split_operands(
    cx: &mut Context,
    query: &Tensor,
    others: Option<(Tensor, Tensor)>,
    heads: usize,
    groups: usize,
) -> Result<[Tensor; 3]> {
    if let Some((key, value)) = others {
        let q = split_heads(cx, query, heads)?;
        return Ok([q, split_heads(cx, &key, groups)?, split_heads(cx, &value, groups)?]);
    }
    let all = split_heads(cx, query, groups.saturating_mul(2).saturating_add(heads))?;
    let q = all.narrow(1, 0, heads)?;
    Ok([q, all.narrow(1, heads, groups)?, all.narrow(1, heads + groups, groups)?])
}

/// RMS normalization of each head, if there is a `weight`.
fn normalize_heads(
    cx: &mut Context,
    x: Tensor,
    weight: Option<Tensor>,
    epsilon: f32,
) -> Result<Tensor> {
    let Some(weight) = weight else { return Ok(x) };
    let normalized = normalize(cx, &x, &[false, false, false, true], false, epsilon)?;
    let weight = weight.broadcast_to(x.shape())?.expr().widened();
    cx.map((normalized.expr() * weight).cast(x.dtype()))
}
