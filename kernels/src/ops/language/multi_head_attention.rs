//! The attention operators that ONNX Runtime's optimizer writes for encoders and decoders.

use super::fixed_cache::FixedCache;
use super::rotary::rotate_from;
use crate::ops::quantized::integer_matmul::mat_mul_integer_to_float;
use crate::primitives::{
    Attention, Stage, concat, extend_past, head_sizes, matmul, merge_heads, split_heads,
};
use crate::record::Off;
use crate::record::prelude::*;

/// What a masked key adds to its score, unless the node says otherwise.
pub(crate) const MASK_FILTER: f32 = -10_000.0;

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32], note = "no shared cache")]
fn attention(
    cx: &mut Context,
    input: Tensor,
    weights: Tensor,
    bias: Option<Tensor>,
    mask_index: Option<Tensor>,
    past: Option<Tensor>,
    attention_bias: Option<Tensor>,
    _past_sequence_length: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr(default = &[])] qkv_hidden_sizes: &[i64],
    #[attr] scale: Option<f32>,
    #[attr(default = MASK_FILTER)] mask_filter_value: f32,
    #[attr(default = false)] unidirectional: bool,
    #[attr(default = false)] do_rotary: bool,
    #[attr] _past_present_share_buffer: Off,
    #[attr(default = 0)] rotary_embedding_dim: usize,
) -> Result<(Tensor, Option<Tensor>)> {
    let product = matmul(cx, &input, &weights)?;
    let projected = add_bias(cx, product, bias)?;
    let scoring =
        Scoring { scale, unidirectional, mask: mask_index, mask_filter_value, attention_bias };
    let rotary_width = do_rotary.then_some(rotary_embedding_dim);
    scoring.attend_to_itself(cx, &projected, qkv_hidden_sizes, num_heads, past, rotary_width)
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8, u8], note = "no rotary embedding or shared cache")]
fn q_attention(
    cx: &mut Context,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    input_scale: Tensor,
    weight_scale: Tensor,
    mask_index: Option<Tensor>,
    input_zero_point: Option<Tensor>,
    weight_zero_point: Option<Tensor>,
    past: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr] scale: Option<f32>,
    #[attr(default = MASK_FILTER)] mask_filter_value: f32,
    #[attr(default = false)] unidirectional: bool,
    #[attr] _do_rotary: Off,
    #[attr] _past_present_share_buffer: Off,
) -> Result<(Tensor, Option<Tensor>)> {
    let projected = mat_mul_integer_to_float(
        cx,
        input,
        weight,
        input_scale,
        weight_scale,
        input_zero_point,
        weight_zero_point,
        Some(bias),
    )?;
    Scoring { scale, unidirectional, mask: mask_index, mask_filter_value, attention_bias: None }
        .attend_to_itself(cx, &projected, &[], num_heads, past, None)
}

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32])]
pub(crate) fn multi_head_attention(
    cx: &mut Context,
    query: Tensor,
    key: Option<Tensor>,
    value: Option<Tensor>,
    bias: Option<Tensor>,
    key_padding_mask: Option<Tensor>,
    attention_bias: Option<Tensor>,
    past_key: Option<Tensor>,
    past_value: Option<Tensor>,
    past_sequence_length: Option<Host<i64>>,
    cache_indirection: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr] scale: Option<f32>,
    #[attr(default = MASK_FILTER)] mask_filter_value: f32,
    #[attr(default = false)] unidirectional: bool,
) -> Result<(Tensor, Tensor, Tensor, Option<Tensor>)> {
    // Keys and values that come as heads have their bias already.
    let biased = if key.as_ref().is_some_and(|key| key.rank() == 4) { 1 } else { 3 };
    let mut operands = unpack_operands(cx, query, key, value, num_heads)?;
    if let Some(bias) = bias {
        let mut start = 0;
        for operand in &mut operands[..biased] {
            let [_, heads, _, size] = head_sizes(operand)?;
            let own = cx.reshape(&bias.narrow(0, start, heads * size)?, [heads, 1, size])?;
            *operand = cx.map(operand.expr() + own)?;
            start += heads * size;
        }
    }
    let [q, k, v] = operands;
    let new_keys = head_sizes(&k)?[2];
    let ((present_key, k), (present_value, v)) = match past_sequence_length {
        Some(known) if past_key.is_some() => {
            let cache = FixedCache { known: *known, indirection: cache_indirection };
            (cache.write(cx, past_key, k)?, cache.write(cx, past_value, v)?)
        }
        _ => {
            let (k, v) = (extend_past(cx, past_key, k)?, extend_past(cx, past_value, v)?);
            ((k.clone(), k), (v.clone(), v))
        }
    };
    // A mask may be as long as the cache.
    let (capacity, keys) = (present_key.shape()[2], k.shape()[2]);
    let mask = key_padding_mask.map(|mask| match mask.shape()[..] {
        [_, length] if length == capacity => mask.narrow(1, 0, keys),
        _ => Ok(mask),
    });
    let mask = mask.transpose()?;
    let attention = Scoring { scale, unidirectional, mask, mask_filter_value, attention_bias }
        .prepare(cx, [&q, &k, &v], new_keys)?;
    let (y, scores) = attention.run(cx, (cx.output_count() > 3).then_some(Stage::Biased))?;
    Ok((merge_heads(cx, &y)?, present_key, present_value, scores))
}

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32], note = "keys lie as on the CPU, not as on CUDA")]
fn decoder_masked_multi_head_attention(
    cx: &mut Context,
    query: Tensor,
    key: Option<Tensor>,
    value: Option<Tensor>,
    mask_index: Option<Tensor>,
    attention_bias: Option<Tensor>,
    past_key: Option<Tensor>,
    past_value: Option<Tensor>,
    past_sequence_length: Option<Host<i64>>,
    beam_width: Option<Host<i64>>,
    cache_indirection: Option<Tensor>,
    bias: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr] scale: Option<f32>,
    #[attr(default = MASK_FILTER)] mask_filter_value: f32,
    #[attr(default = false)] past_present_share_buffer: bool,
    #[attr] _output_qk: Option<i64>,
) -> Result<(Tensor, Tensor, Tensor, Option<Tensor>)> {
    let [query, key, value] = match key.zip(value) {
        Some((key, value)) => [query, key, value],
        None => cut_projection(&query, &[])?,
    };
    let has_beams = beam_width.is_some_and(|width| *width > 1) && past_key.is_some();
    ensure!(!has_beams || cache_indirection.is_some(), "several beams need cache_indirection");
    let is_fixed = past_present_share_buffer && past_key.is_some();
    ensure!(!is_fixed || past_sequence_length.is_some(), "the cache needs past_sequence_length");
    multi_head_attention(
        cx,
        query,
        Some(key),
        Some(value),
        bias,
        mask_index,
        attention_bias,
        past_key,
        past_value,
        past_sequence_length.filter(|_| is_fixed),
        cache_indirection,
        num_heads,
        scale,
        mask_filter_value,
        false,
    )
}

pub(crate) fn add_bias(cx: &mut Context, x: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    let Some(bias) = bias else { return Ok(x) };
    cx.map(x.expr() + bias.broadcast_to(x.shape())?)
}

/// The queries, keys and values that lie side by side along the last axis, with these `widths`.
pub(crate) fn cut_projection(projected: &Tensor, widths: &[i64]) -> Result<[Tensor; 3]> {
    let last = projected.shape().axis(-1)?;
    let total = projected.shape()[last];
    let widths @ [q, k, v] = match *widths {
        [] => [total / 3; 3],
        [q, k, v] => [q, k, v].map(|width| width.clamp(0, i32::MAX.into()) as usize),
        _ => bail!("qkv_hidden_sizes {widths:?} should have 3 values"),
    };
    ensure!(q + k + v == total, "cannot cut {projected:?} into {widths:?}");
    let part = |start, width| projected.narrow(last, start, width);
    Ok([part(0, q)?, part(q, k)?, part(q + k, v)?])
}

/// The queries, keys and values as heads. Five axes are `[batch, length, heads, operand, size]`.
fn unpack_operands(
    cx: &mut Context,
    query: Tensor,
    key: Option<Tensor>,
    value: Option<Tensor>,
    heads: usize,
) -> Result<[Tensor; 3]> {
    let mut own = |x: Tensor| if x.rank() == 4 { Ok(x) } else { split_heads(cx, &x, heads) };
    let packed = |x: &Tensor, operand| x.pick(3, operand)?.move_axis(2, 1);
    Ok(match (key, value) {
        (Some(key), Some(value)) => [own(query)?, own(key)?, own(value)?],
        (Some(key), None) if key.rank() == 5 => [own(query)?, packed(&key, 0)?, packed(&key, 1)?],
        (None, None) if query.rank() == 5 => {
            [packed(&query, 0)?, packed(&query, 1)?, packed(&query, 2)?]
        }
        (key, value) => bail!("{query:?} cannot attend to the keys {key:?} and values {value:?}"),
    })
}

/// How the products of queries and keys become scores.
struct Scoring {
    scale: Option<f32>,
    unidirectional: bool,
    mask: Option<Tensor>,
    mask_filter_value: f32,
    attention_bias: Option<Tensor>,
}

impl Scoring {
    /// Attends among tokens whose queries, keys and values lie side by side, with these `widths`.
    /// The past and the present stack keys on values.
    fn attend_to_itself(
        self,
        cx: &mut Context,
        projected: &Tensor,
        widths: &[i64],
        heads: usize,
        past: Option<Tensor>,
        rotary_width: Option<usize>,
    ) -> Result<(Tensor, Option<Tensor>)> {
        let [q, k, v] = cut_projection(projected, widths)?.map(|x| split_heads(cx, &x, heads));
        let (mut q, mut k, mut v) = (q?, k?, v?);
        if let Some(width) = rotary_width {
            let first = past.as_ref().and_then(|past| past.shape().get(3).copied()).unwrap_or(0);
            q = rotate_from(cx, &q, first, width)?;
            k = rotate_from(cx, &k, first, width)?;
        }
        if let Some(past) = past {
            k = extend_past(cx, Some(past.pick(0, 0)?), k)?;
            v = extend_past(cx, Some(past.pick(0, 1)?), v)?;
        }
        let (y, _) = self.prepare(cx, [&q, &k, &v], q.shape()[2])?.run(cx, None)?;
        let stacked = [k.padded_rank(1, 0), v.padded_rank(1, 0)];
        let present = (cx.output_count() > 1).then(|| concat(cx, &stacked, 0)).transpose()?;
        Ok((merge_heads(cx, &y)?, present))
    }

    fn prepare(
        self,
        cx: &mut Context,
        operands: [&Tensor; 3],
        new_keys: usize,
    ) -> Result<Attention> {
        let mut attention = Attention::new(cx, operands, self.scale)?;
        let [_, _, queries, keys] = attention.sizes();
        if let Some(bias) = &self.attention_bias {
            attention.add_bias(attention.align(cx, bias)?);
        }
        if let Some(mask) = &self.mask {
            attention
                .add_bias(visible_keys(cx, &attention, mask)?.select(0.0, self.mask_filter_value));
        }
        if self.unidirectional && queries > 1 {
            attention.end_at(attention.query() + (keys.saturating_sub(new_keys) + 1));
        }
        Ok(attention)
    }
}

/// The keys that `mask` leaves, in any of ONNX Runtime's forms.
pub(crate) fn visible_keys(cx: &mut Context, attention: &Attention, mask: &Tensor) -> Result<Expr> {
    let [batch, _, queries, keys] = attention.sizes();
    let flags = match mask.shape()[..] {
        // Each entry's end, followed by nothing, by each entry's start, or by offsets for packing.
        [length] if [batch, 2 * batch, 3 * batch + 2].contains(&length) => {
            let end = attention.per_entry(cx, &mask.narrow(0, 0, batch)?)?;
            let mut visible = attention.key().lt(end);
            if length == 2 * batch {
                let start = attention.per_entry(cx, &mask.narrow(0, batch, batch)?)?;
                visible = visible & attention.key().ge(start);
            }
            return Ok(visible);
        }
        [_, _] => mask.unsqueeze(&[1, 2])?,
        [_, _, _] => mask.unsqueeze(&[1])?,
        // A square for the longest sequence.
        [_, 1, _, _] => {
            mask.narrow(2, keys.saturating_sub(queries), queries)?.narrow(3, 0, keys)?
        }
        _ => bail!("the mask {mask:?} does not fit scores of {:?}", attention.sizes()),
    };
    Ok(attention.align(cx, &flags)?.expr().gt(0))
}
