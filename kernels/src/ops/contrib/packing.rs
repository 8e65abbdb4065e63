//! Batches without their padding, as ONNX Runtime's `convert_to_packing_mode` makes them.
//!
//! `token_offset` lists the place in the padded batch of each token, and then those of the padding.

use crate::ops::language::multi_head_attention::{add_bias, cut_projection};
use crate::ops::tensor::gather::gather;
use crate::primitives::{Attention, matmul, merge_heads, split_heads};
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn remove_padding(
    cx: &mut Context,
    input: Tensor,
    sequence_token_count: Host<Vec<i64>>,
) -> Result<(Tensor, Tensor, Tensor, Tensor)> {
    let counts = &sequence_token_count[..];
    let &[batch, length, _] = &input.shape()[..] else {
        bail!("{input:?} is no batch of sequences")
    };
    let fits =
        counts.len() == batch && counts.iter().all(|count| (0..=length as i64).contains(count));
    ensure!(fits, "the counts of tokens do not fit {input:?}");

    let is_token = |place: &usize| place % length < counts[place / length] as usize;
    let places = 0..batch * length;
    let order = places.clone().filter(is_token).chain(places.filter(|place| !is_token(place)));
    let offsets = cx.host_tensor([batch, length], DataType::Int32, order.map(|at| at as i64))?;
    let mut total = 0;
    let ends = [0].iter().chain(counts).map(|count| {
        total += count;
        total
    });
    let ends = cx.host_tensor([batch + 1], DataType::Int32, ends)?;
    let longest = Tensor::full(&[1], DataType::Int32, counts.iter().copied().max().unwrap_or(0))?;
    Ok((pack(cx, &input, &offsets, total as usize)?, offsets, ends, longest))
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
pub(crate) fn restore_padding(
    cx: &mut Context,
    input: Tensor,
    token_offset: Tensor,
) -> Result<Tensor> {
    let (&[tokens, width], &[batch, length]) = (&input.shape()[..], &token_offset.shape()[..])
    else {
        bail!("the offsets {token_offset:?} do not fit {input:?}")
    };
    let offsets: Vec<i64> = cx.value(&token_offset)?;
    let mut sources = vec![-1; offsets.len()];
    for (token, &offset) in offsets.iter().take(tokens).enumerate() {
        let source = usize::try_from(offset).ok().and_then(|offset| sources.get_mut(offset));
        *source.ok_or_else(|| error!("the offset {offset} is outside the batch"))? = token as i64;
    }
    if tokens == 0 {
        return Tensor::full(&[batch, length, width], input.dtype(), 0);
    }
    let source = cx.host_tensor([batch, length, 1], DataType::Int32, sources)?.expr();
    cx.map(source.lt(0).select(0, input.at(&[source.clone(), Expr::coordinate(&[width], 0)])))
}

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32])]
fn packed_attention(
    cx: &mut Context,
    input: Tensor,
    weights: Tensor,
    bias: Tensor,
    token_offset: Tensor,
    cumulative_sequence_length: Tensor,
    attention_bias: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr(default = &[])] qkv_hidden_sizes: &[i64],
    #[attr] scale: Option<f32>,
) -> Result<Tensor> {
    let product = matmul(cx, &input, &weights)?;
    let operands = cut_projection(&add_bias(cx, product, Some(bias))?, qkv_hidden_sizes)?;
    let batch = Packed { offsets: token_offset, ends: cumulative_sequence_length };
    batch.attend(cx, operands, num_heads, scale, attention_bias)
}

/// No key is masked, so `mask_filter_value` has nothing to apply to.
#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32])]
fn packed_multi_head_attention(
    cx: &mut Context,
    query: Tensor,
    key: Option<Tensor>,
    value: Option<Tensor>,
    bias: Option<Tensor>,
    token_offset: Tensor,
    cumulative_sequence_length: Tensor,
    attention_bias: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr] scale: Option<f32>,
    #[attr] _mask_filter_value: Option<f32>,
) -> Result<Tensor> {
    let mut operands = match (key, value, &query.shape()[..]) {
        (Some(key), Some(value), _) => [query.clone(), key, value],
        (None, None, &[tokens, heads, 3, size]) => {
            let mut part = |at| cx.reshape(&query.pick(2, at)?, [tokens, heads * size]);
            [part(0)?, part(1)?, part(2)?]
        }
        (key, value, _) => {
            bail!("{query:?} cannot attend to the keys {key:?} and values {value:?}")
        }
    };
    if let Some(bias) = bias {
        let widths = operands.each_ref().map(|x| x.shape().last().map_or(0, |&width| width as i64));
        for (operand, own) in operands.iter_mut().zip(cut_projection(&bias, &widths)?) {
            *operand = cx.map(operand.expr() + own)?;
        }
    }
    let batch = Packed { offsets: token_offset, ends: cumulative_sequence_length };
    batch.attend(cx, operands, num_heads, scale, attention_bias)
}

/// Where the sequences of a packed batch lie.
struct Packed {
    offsets: Tensor,
    /// 0, and then the end of each sequence.
    ends: Tensor,
}

impl Packed {
    /// Pads the queries, keys and values, attends, and packs the result.
    fn attend(
        &self,
        cx: &mut Context,
        operands: [Tensor; 3],
        heads: usize,
        scale: Option<f32>,
        bias: Option<Tensor>,
    ) -> Result<Tensor> {
        let (&[batch, length], &[tokens, _]) =
            (&self.offsets.shape()[..], &operands[2].shape()[..])
        else {
            bail!("the offsets {:?} do not fit {:?}", self.offsets, operands[2])
        };
        if tokens == 0 {
            return Ok(operands[2].clone());
        }
        let ends = cx.reshape(&self.ends, [batch + 1])?;
        let (starts, ends) = (ends.narrow(0, 0, batch)?, ends.narrow(0, 1, batch)?);
        let token = starts.padded_rank(0, 2).expr() + Expr::coordinate(&[length, 1], 0);
        let [q, k, v] = operands.map(|x| {
            ensure!(x.rank() == 2 && x.shape()[0] == tokens, "{x:?} does not have {tokens} tokens");
            let padded = cx.map(x.at(&[token.clone(), Expr::coordinate(&x.shape()[1..], 0)]))?;
            split_heads(cx, &padded, heads)
        });
        let mut attention = Attention::new(cx, [&q?, &k?, &v?], scale)?;
        if let Some(bias) = bias {
            attention.add_bias(attention.align(cx, &bias)?);
        }
        let counts = cx.map(ends.expr() - starts)?;
        attention.end_at(attention.per_entry(cx, &counts)?);
        let (heads, _) = attention.run(cx, None)?;
        let padded = merge_heads(cx, &heads)?;
        pack(cx, &padded, &self.offsets, tokens)
    }
}

/// The rows of `padded`, of `[batch, length, width]`, at the first so many `offsets`.
fn pack(cx: &mut Context, padded: &Tensor, offsets: &Tensor, tokens: usize) -> Result<Tensor> {
    let places = offsets.shape().elements();
    let rows = cx.reshape(padded, [places, padded.shape()[2]])?;
    let offsets = cx.reshape(offsets, [places])?.narrow(0, 0, tokens)?;
    gather(cx, rows, offsets, 0)
}
