//! Finds the keys that a mask hides from whole blocks of queries, where the mask is a tensor.

use super::operands::Operands;
use crate::primitives::{Reduction, reduce};
use crate::record::prelude::*;
use crate::types::{PerAxis, bucket, capacity};

/// The queries that share a span. Every tile is made of whole blocks.
pub(super) const BLOCK: usize = 16;
/// A key with more bias is seen. A query with a key that is neither seen nor hidden skips none.
const SEEN: f32 = -1000.0;
/// A score that is so much below another has a weight of 0 in `float32`.
const UNDERFLOW: f32 = 128.0;

/// Of `[..., blocks, 2]`: how many keys there are from the first that a block sees, and up to the last.
///
/// `None` unless finding that is cheap beside the attention.
pub(super) fn of_bias(cx: &mut Context, operands: &Operands) -> Result<Option<Tensor>> {
    let (scoring, keys) = (operands.scoring, operands.keys);
    let Some(bias) = scoring.bias.as_ref().filter(|bias| pays(cx, operands, bias)) else {
        return Ok(None);
    };
    if operands.spare_bindings(cx)? == 0 {
        return Ok(None);
    }
    // Even the highest product leaves a hidden key no weight beside one that is seen.
    let is_hidden = bias.lt(largest_product(cx, operands)? * -2.0 + (SEEN - UNDERFLOW));

    // An axis in front tells the two sides apart.
    let scores = bias.broadcast(&Shape::from(&vec![1; operands.batch.rank() + 2][..]));
    let sides = Shape::join([&[2], scores.shape()]);
    let last = sides.rank() - 1;
    let (side, key) = (Expr::coordinate(&sides, 0), Expr::coordinate(&sides, last));
    let distance = side.eq(0).select(Expr::from(keys) - &key, key + 1);
    let distance = is_hidden.select(0, bias.gt(SEEN).select(distance, keys));
    let only_last: PerAxis<bool> = (0..=last).map(|axis| axis == last).collect();
    let rows = reduce(cx, distance.cast(DataType::Float32), &only_last, Reduction::Max)?;

    let outer = &scores.shape()[..last - 2];
    let blocks = Shape::join([outer, &[rows.shape()[last - 1].div_ceil(BLOCK), 2, BLOCK]]);
    let [block, side, member] = [2, 1, 0].map(|back| Expr::coordinate(&blocks, last - back));
    let entry = Expr::coordinates(&blocks).into_iter().take(outer.len());
    let within = [block * BLOCK + member, Expr::from(0)];
    let distance = rows.at(&[side].into_iter().chain(entry).chain(within).collect::<Vec<_>>());
    // A query whose keys are all hidden weighs them all.
    let distance = distance.gt(0).select(&distance, keys).broadcast(&blocks);
    let spans = reduce(cx, distance, &only_last, Reduction::Max)?;
    spans.pick(last, 0).map(Some)
}

/// No scaled product has a larger magnitude. It is not finite if a query or a key is not.
fn largest_product(cx: &mut Context, operands: &Operands) -> Result<Expr> {
    let mut largest = |x: &Tensor| {
        let largest = reduce(cx, x.expr().abs(), &vec![true; x.rank()], Reduction::Max)?;
        cx.reshape(&largest, [])
    };
    let [q, k, _] = operands.tensors;
    Ok(largest(q)?.expr() * largest(k)? * (operands.key_size as f32 * operands.scoring.scale.abs()))
}

fn pays(cx: &Context, operands: &Operands, bias: &Expr) -> bool {
    const LEAST_KEYS: usize = 512;
    /// Above this, a `float32` no longer counts them.
    const MOST_KEYS: usize = 1 << 24;
    const LEAST_SCORES_PER_UNIT: usize = 1 << 20;
    /// The scores that must share each element of the bias.
    const LEAST_SHARERS: usize = 4;

    let (scoring, keys) = (operands.scoring, bucket(operands.keys));
    let scores = capacity(&operands.batch).saturating_mul(bucket(operands.queries) * keys);
    let elements = Shape::join([&operands.batch, &[operands.queries, operands.keys]]).elements();
    // With a reach as well, the key that is seen might lie outside it.
    (scoring.first.is_none() && scoring.end.is_none())
        && (LEAST_KEYS..=MOST_KEYS).contains(&keys)
        && scores >= LEAST_SCORES_PER_UNIT * cx.capabilities.compute_units
        && bias.shape().last() == Some(&operands.keys)
        && bias.shape().elements() <= elements / LEAST_SHARERS
}
