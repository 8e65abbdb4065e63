//! Biases of attention that depend on how far a key is from its query.

use super::packing::restore_padding;
use crate::primitives::{matmul, split_heads};
use crate::record::prelude::*;

/// T5's bias. The table is declared as `[buckets, heads]`, but holds each head's values together.
#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn relative_position_bias(
    cx: &mut Context,
    bias_table: Tensor,
    query_length: Host<i64>,
    key_length: Host<i64>,
    #[attr] max_distance: usize,
    #[attr(default = false)] is_bidirectional: bool,
) -> Result<Tensor> {
    let (&[buckets, heads], Ok(queries), Ok(keys)) =
        (&bias_table.shape()[..], usize::try_from(*query_length), usize::try_from(*key_length))
    else {
        bail!("{bias_table:?} has no bias for {} queries and {} keys", *query_length, *key_length)
    };
    ensure!(buckets >= 4, "{bias_table:?} has fewer than 4 buckets");
    let shape = Shape::from([1, heads, queries, keys]).checked()?;
    let each_way = if is_bidirectional { buckets / 2 } else { buckets };
    let of_diagonal = (0..queries + keys).map(|diagonal| match diagonal.checked_sub(queries) {
        Some(ahead @ 1..) if is_bidirectional => each_way + bucket(ahead, each_way, max_distance),
        _ => bucket(queries.saturating_sub(diagonal), each_way, max_distance),
    });
    let of_diagonal = of_diagonal.map(|bucket| bucket as i64);
    let of_diagonal = cx.host_tensor([queries + keys], DataType::Int32, of_diagonal)?;

    let [head, query, key] = [1, 2, 3].map(|axis| Expr::coordinate(&shape, axis));
    let table = cx.reshape(&bias_table, [heads, buckets])?;
    cx.map(table.at(&[head, of_diagonal.at(&[key - query + queries])]).broadcast(&shape))
}

/// Half of the buckets hold one distance each, and the others ever more, up to `max_distance`.
fn bucket(distance: usize, buckets: usize, max_distance: usize) -> usize {
    let exact = buckets / 2;
    if distance < exact {
        return distance;
    }
    let octaves = |distance: usize| libm::logf(distance as f32 / exact as f32);
    let beyond = octaves(distance) / octaves(max_distance) * (buckets - exact) as f32;
    exact.saturating_add(beyond as usize).min(buckets - 1)
}

/// WavLM's gate on such a bias, which each query computes for itself.
#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn gated_relative_position_bias(
    cx: &mut Context,
    query_layer: Tensor,
    query_bias: Tensor,
    rel_pos: Tensor,
    weight: Tensor,
    bias: Tensor,
    eco_a: Tensor,
    token_offset: Option<Tensor>,
    #[attr] num_heads: usize,
) -> Result<Tensor> {
    let queries = match token_offset {
        Some(offsets) => restore_padding(cx, query_layer, offsets)?,
        None => query_layer,
    };
    let queries = cx.map(queries.expr() + query_bias)?;
    let queries = split_heads(cx, &queries, num_heads)?;
    ensure!(weight.rank() == 2, "the weight {weight:?} is no matrix");
    let logits = matmul(cx, &queries, &weight)?;
    let logits = cx.map(logits.expr() + bias.broadcast_to(logits.shape())?)?;
    let halves =
        cx.reshape(&logits, Shape::join([&logits.shape()[..3], &[2, logits.shape()[3] / 2]]))?;
    let sums = cx.sum(halves, &[4])?;
    let (update, reset) = (sums.pick(3, 0)?.expr().sigmoid(), sums.pick(3, 1)?.expr().sigmoid());
    cx.map((update * (reset * eco_a - 1.0) + 2.0) * rel_pos)
}
