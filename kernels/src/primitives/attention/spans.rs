//! Finds the keys that a mask hides from whole blocks of queries, where the mask is a tensor.

use super::operands::Operands;
use crate::primitives::{Reduction, reduce};
use crate::record::prelude::*;
use crate::types::{PerAxis, bucket, capacity};

/// The queries that share a span. Every tile is made of whole blocks.
const BLOCK: usize = 16;
/// The lowest `float16`. Exporters hide a key with that, or with less.
const HIDDEN: f32 = -65_504.0;
/// A hidden key weighs nothing beside one with more bias than this. A query with any bias between
/// the two skips no key.
const PLAINLY_SEEN: f32 = -1e4;

/// Of `[..., blocks, 2]`: how many keys there are from the first that a block sees, and up to the last.
///
/// `None` unless the two dispatches are cheap beside the attention.
pub(super) fn of_bias(cx: &mut Context, operands: &Operands) -> Result<Option<Tensor>> {
    let (scoring, keys) = (operands.scoring, operands.keys);
    let Some(bias) = scoring.bias.as_ref().filter(|bias| pays(cx, operands, bias)) else {
        return Ok(None);
    };
    if operands.spare_bindings(cx)? == 0 {
        return Ok(None);
    }
    // An axis in front tells the two sides apart.
    let scores = bias.broadcast(&Shape::from(&vec![1; operands.batch.rank() + 2][..]));
    let sides = Shape::join([&[2], scores.shape()]);
    let last = sides.rank() - 1;
    let (side, key) = (Expr::coordinate(&sides, 0), Expr::coordinate(&sides, last));
    let distance = side.eq(0).select(Expr::from(keys) - &key, key + 1);
    let distance = bias.le(HIDDEN).select(0, bias.gt(PLAINLY_SEEN).select(distance, keys));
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

/// The blocks of so many queries.
pub(super) fn blocks(queries: usize) -> usize {
    queries.div_ceil(BLOCK)
}

fn pays(cx: &Context, operands: &Operands, bias: &Expr) -> bool {
    const LEAST_KEYS: usize = 512;
    /// Above this, a `float32` no longer counts them.
    const MOST_KEYS: usize = 1 << 24;
    const LEAST_SCORES_PER_UNIT: usize = 1 << 19;
    /// The scores that must share each element of the bias.
    const LEAST_SHARERS: usize = 4;

    let (scoring, keys) = (operands.scoring, bucket(operands.keys));
    let scores = capacity(&operands.batch).saturating_mul(bucket(operands.queries) * keys);
    let elements = Shape::join([&operands.batch, &[operands.queries, operands.keys]]).elements();
    // With a reach as well, the key that is plainly seen might lie outside it.
    (scoring.first.is_none() && scoring.end.is_none())
        && (LEAST_KEYS..=MOST_KEYS).contains(&keys)
        && scores >= LEAST_SCORES_PER_UNIT * cx.capabilities.compute_units
        && bias.shape().last() == Some(&operands.keys)
        && bias.shape().elements() <= elements / LEAST_SHARERS
}
