//! The attention of language models, with its cache.

use super::rotary::{Rotation, per_token};
use crate::primitives::{
    Attention, Stage, append, head_sizes, merge_heads, normalize, split_heads,
};
use crate::record::Off;
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32], note = "no quantized or windowed cache")]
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
    #[attr] _sliding_window_cache: Off,
    #[attr] _k_quant_type: Off,
    #[attr] _v_quant_type: Off,
    #[attr] _kv_cache_bit_width: Option<i64>,
) -> Result<(Tensor, Tensor, Tensor, Option<Tensor>)> {
    let is_plain = k_scale.is_none() && v_scale.is_none();
    ensure!(is_plain, Unsupported, "a quantized cache is not supported");
    let [q, k, v] = split_operands(cx, &query, key.zip(value), num_heads, kv_num_heads)?;
    let mut q = normalize_heads(cx, q, q_norm_weight, q_norm_epsilon.unwrap_or(qk_norm_epsilon))?;
    let mut k = normalize_heads(cx, k, k_norm_weight, k_norm_epsilon.unwrap_or(qk_norm_epsilon))?;
    let span = Span::new(cx, &q, &seqlens_k, *total_sequence_length, query_seqlens)?;

    if do_rotary {
        let Some((cos, sin)) = cos_cache.zip(sin_cache) else {
            bail!("do_rotary needs cos_cache and sin_cache")
        };
        let positions = match position_ids {
            Some(ids) => span.positions(&ids, &q)?,
            None => span.past(4) + Expr::coordinate(q.shape(), 2),
        };
        let width = 2 * cos.shape().last().copied().unwrap_or(0);
        let rotation = Rotation { tables: [&cos, &sin], positions, width, interleaved };
        q = rotation.apply(cx, &q)?;
        if k.shape().elements() > 0 {
            k = rotation.apply(cx, &k)?;
        }
    }
    let (present_key, present_value) = span.extend(cx, [past_key, past_value], [k, v])?;

    let (k, v) = (present_key.narrow(2, 0, span.total)?, present_value.narrow(2, 0, span.total)?);
    let mut attention = Attention::new(cx, [&q, &k, &v], scale)?;
    attention.softcap = softcap;
    let smoothing = (smooth_softmax == 1).then(|| Tensor::full(&[1], q.dtype(), 0));
    attention.sink = head_sink.or(smoothing.transpose()?);
    if let Some(bias) = attention_bias {
        attention.add_bias(attention.align(cx, &bias.narrow(3, 0, span.total)?)?);
    }
    let position = span.past(5) + attention.query();
    attention.keep(attention.key().le(if causal { position.clone() } else { span.last(5) }));
    if local_window_size > 0 {
        attention.keep((position - attention.key()).lt(local_window_size.min(i32::MAX.into())));
    }
    let stage = match qk_output {
        1 => Some(Stage::Biased),
        2 => Some(Stage::Weights),
        _ => None,
    };
    let (y, scores) = attention.run(cx, stage)?;
    // This operator shows the score of a hidden key as zero.
    let scores = scores.map(|scores| cx.map(scores.expr().eq(f32::NEG_INFINITY).select(0, scores)));
    Ok((merge_heads(cx, &y)?, present_key, present_value, scores.transpose()?))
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

/// Where this step's tokens lie in the sequence of each batch entry.
struct Span {
    /// The position of each entry's last token.
    last: Tensor,
    /// How many of each entry's queries are no padding, if that is given.
    valid: Option<Tensor>,
    queries: usize,
    /// No sequence is longer.
    total: usize,
}

impl Span {
    fn new(
        cx: &mut Context,
        q: &Tensor,
        last: &Tensor,
        total: i64,
        valid: Option<Tensor>,
    ) -> Result<Self> {
        let [batch, _, queries, _] = head_sizes(q)?;
        let fits = (queries as i64..=i32::MAX.into()).contains(&total);
        ensure!(fits, "total_sequence_length {total} does not fit {queries} queries");
        let valid = valid.map(|valid| cx.reshape(&valid, [batch])).transpose()?;
        Ok(Self { last: cx.reshape(last, [batch])?, valid, queries, total: total as usize })
    }

    /// Whether nothing precedes the queries, whose padding is on the right.
    fn is_prompt(&self) -> bool {
        self.queries == self.total && self.valid.is_none()
    }

    /// The positions that `ids` give the tokens of `q`.
    ///
    /// As in ONNX Runtime, every sequence of a prompt counts on from the very first id.
    fn positions(&self, ids: &Tensor, q: &Tensor) -> Result<Expr> {
        let ids = ids.narrow(1, 0, self.queries)?;
        if !self.is_prompt() || ids.shape().elements() == 0 {
            return per_token(&ids, q);
        }
        let first = per_token(&ids.narrow(0, 0, 1)?.narrow(1, 0, 1)?, q)?;
        Ok(Expr::coordinate(q.shape(), 2).cast(first.dtype()) + first)
    }

    /// The position of the last token, along the first of `rank` axes.
    fn last(&self, rank: usize) -> Expr {
        self.last.padded_rank(0, rank - 1).expr().cast(DataType::Int32)
    }

    /// The number of tokens before the queries, along the first of `rank` axes.
    fn past(&self, rank: usize) -> Expr {
        match &self.valid {
            Some(valid) => self.last(rank) + 1 - valid.padded_rank(0, rank - 1),
            None if self.is_prompt() => Expr::from(0),
            None => (self.last(rank) + 1 - self.queries).max(0),
        }
    }

    /// Both caches with the new keys and values, in place where that is possible.
    fn extend(
        &self,
        cx: &mut Context,
        [past_key, past_value]: [Option<Tensor>; 2],
        [key, value]: [Tensor; 2],
    ) -> Result<(Tensor, Tensor)> {
        let fills_cache = || Some(self.last(4).eq(self.total as i64 - 1));
        let keys = self.append(cx, past_key.as_ref(), &key, fills_cache())?;
        // Two dispatches that report to the status word could not run side by side.
        let holds = if keys.is_some() { None } else { fills_cache() };
        let values = self.append(cx, past_value.as_ref(), &value, holds)?;
        let keys = keys.map_or_else(|| self.write(cx, past_key, key), Ok)?;
        Ok((keys, values.map_or_else(|| self.write(cx, past_value, value), Ok)?))
    }

    /// The caller may still hold the past, so only what lies behind all of it can be written.
    fn append(
        &self,
        cx: &mut Context,
        past: Option<&Tensor>,
        new: &Tensor,
        holds: Option<Expr>,
    ) -> Result<Option<Tensor>> {
        let precedes = |past: &&Tensor| {
            self.valid.is_none()
                && new.shape()[2] == self.queries
                && *past.shape() == new.shape().with(2, self.total - self.queries)
                && past.dtype() == new.dtype()
                && new.shape().elements() > 0
        };
        past.filter(precedes).map_or(Ok(None), |past| append(cx, past, new, 2, holds))
    }

    /// The cache with the `new` keys or values behind each entry's past, and zeros behind those.
    fn write(&self, cx: &mut Context, past: Option<Tensor>, new: Tensor) -> Result<Tensor> {
        let length = head_sizes(&new)?[2];
        let past = past.map_or_else(|| new.narrow(2, 0, 0), Ok)?;
        let known = head_sizes(&past)?[2];
        let fits = past.shape().with(2, length) == *new.shape() && past.dtype() == new.dtype();
        ensure!(fits, "cannot append {new:?} to the cache {past:?}");
        let shape = new.shape().with(2, known.max(self.total)).checked()?;
        if self.is_prompt() && shape == *new.shape() {
            return Ok(new);
        }

        // A layer that shares another's cache brings no keys of its own.
        let start = if length == 0 { self.last(4) + 1 } else { self.past(4) };
        let is_inside = start.ge(0) & start.le(known) & self.last(4).lt(self.total);
        let start =
            start.require(is_inside, "seqlens_k does not fit the cache and its total length");
        let mut coordinates = Expr::coordinates(&shape);
        let kept = past.at(&coordinates);
        let place = &coordinates[2] - start;
        coordinates[2] = place.clone();
        let appended = place.lt(length).select(new.at(&coordinates), 0);
        cx.map_in_order(&place.lt(0).select(kept, appended), &[0, 1, 2, 3])
    }
}
