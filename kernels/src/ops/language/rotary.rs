//! Rotary position embeddings.

use crate::primitives::{head_sizes, merge_heads, split_heads};
use crate::record::prelude::*;

/// Turns pairs of each head's leading elements by angles that depend on the token's position.
pub(crate) struct Rotation<'a> {
    /// The cosines and the sines, each of `[positions, pairs]`.
    pub tables: [&'a Tensor; 2],
    /// Broadcasts to `[batch, 1, length, 1]`.
    pub positions: Expr,
    /// How many elements are turned. 0 means the whole head.
    pub width: usize,
    /// Whether a pair is two neighbours. If not, it has one element from each half.
    pub interleaved: bool,
}

impl Rotation<'_> {
    /// Turns `x`, of `[batch, heads, length, size]`.
    pub fn apply(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        let size = head_sizes(x)?[3];
        let width = if self.width == 0 { size } else { self.width };
        let (pairs, [cos, sin]) = (width / 2, self.tables);
        ensure!(width % 2 == 0 && width <= size, "cannot turn {width} of {size} elements in pairs");
        let fits = cos.rank() == 2 && cos.shape()[1] >= pairs && cos.shape() == sin.shape();
        ensure!(fits, "the tables {cos:?} and {sin:?} do not hold angles for {pairs} pairs");

        let mut partner = Expr::coordinates(x.shape());
        let place = partner[3].clone();
        let (is_first, pair);
        if self.interleaved {
            (is_first, pair) = ((&place & 1).eq(0), &place >> 1);
            partner[3] = &place ^ 1;
        } else {
            is_first = place.lt(pairs);
            pair = is_first.select(&place, &place - pairs);
            partner[3] = is_first.select(&place + pairs, &pair);
        }
        let angle = [self.positions.checked_id(cos.shape()[0]), pair];
        let wide = x.dtype().widened();
        let (own, other) = (x.expr().widened(), x.at(&partner).widened());
        let mut turned = &own * cos.at(&angle).cast(wide)
            + is_first.select(-&other, &other) * sin.at(&angle).cast(wide);
        if width < size {
            turned = place.lt(width).select(turned, own);
        }
        cx.map_in_order(&turned.cast(x.dtype()), &x.layout.memory_order())
    }
}

/// Turns `width` elements of each head of `x`, or all for 0, as GPT-NeoX does. The first token has
/// the position `first`.
pub(crate) fn rotate_from(
    cx: &mut Context,
    x: &Tensor,
    first: usize,
    width: usize,
) -> Result<Tensor> {
    const BASE: f64 = 10_000.0;

    let [_, _, length, size] = head_sizes(x)?;
    let pairs = if width == 0 { size } else { width } / 2;
    let rates = (0..pairs).map(|pair| BASE.powf(-(pair as f64) / pairs as f64));
    let rates = cx.host_tensor([pairs], DataType::Float32, rates)?;
    let angles = (Expr::coordinate(&[length, pairs], 0) + first).cast(DataType::Float32) * rates;
    let (cos, sin) = (cx.map(angles.cos())?, cx.map(angles.sin())?);
    let positions = Expr::coordinate(x.shape(), 2);
    Rotation { tables: [&cos, &sin], positions, width, interleaved: false }.apply(cx, x)
}

/// Sees one number for each token, `[batch, length]`, as `[batch, 1, length, 1]`.
pub(crate) fn per_token(numbers: &Tensor, x: &Tensor) -> Result<Expr> {
    let [batch, _, length, _] = head_sizes(x)?;
    Ok(numbers.broadcast_to(&[batch, length])?.unsqueeze(&[1, 3])?.expr())
}

#[kernel(domain = "ai.onnx", since = 23, types = [f16, bf16, f32])]
fn rotary_embedding(
    cx: &mut Context,
    x: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    position_ids: Option<Tensor>,
    #[attr(default = false)] interleaved: bool,
    #[attr(default = 0)] num_heads: usize,
    #[attr(name = "rotary_embedding_dim", default = 0)] width: usize,
) -> Result<Tensor> {
    by_heads(cx, &x, num_heads, |cx, x| {
        let (cos, sin, positions) = match (position_ids, &cos_cache.shape()[..]) {
            (Some(positions), _) => (cos_cache, sin_cache, positions),
            (None, &[batch, length, pairs]) => (
                cx.reshape(&cos_cache, [batch * length, pairs])?,
                cx.reshape(&sin_cache, [batch * length, pairs])?,
                Tensor::indices([batch, length])?,
            ),
            (None, _) => bail!("without position_ids, {cos_cache:?} must have three axes"),
        };
        let positions = per_token(&positions, x)?;
        Rotation { tables: [&cos, &sin], positions, width, interleaved }.apply(cx, x)
    })
}

#[kernel(domain = "com.microsoft", op = "RotaryEmbedding", since = 1, types = [f16, bf16, f32])]
fn microsoft_rotary_embedding(
    cx: &mut Context,
    input: Tensor,
    position_ids: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    #[attr(default = false)] interleaved: bool,
    #[attr(default = 0)] num_heads: usize,
    #[attr(name = "rotary_embedding_dim", default = 0)] width: usize,
    #[attr] _is_packed_batching: Option<bool>,
    #[attr] _scale: Option<f32>,
) -> Result<Tensor> {
    // Without a width, the tables tell the size of a head.
    let heads = match (&input.shape()[..], &cos_cache.shape()[..]) {
        (&[_, _, hidden], &[_, pairs]) if width == 0 && pairs > 0 => hidden / (2 * pairs),
        _ => num_heads,
    };
    by_heads(cx, &input, heads, |cx, x| {
        let mut positions = per_token(&position_ids, x)?;
        // A single number is the position of the first token.
        if position_ids.shape().elements() == 1 {
            positions = Expr::coordinate(x.shape(), 2).cast(positions.dtype()) + positions;
        }
        Rotation { tables: [&cos_cache, &sin_cache], positions, width, interleaved }.apply(cx, x)
    })
}

/// A token has a position in time, height and width, and each turns its own section of the pairs.
#[kernel(domain = "com.microsoft", op = "MRotaryEmbedding", since = 1, types = [f16, bf16, f32])]
fn multimodal_rotary_embedding(
    cx: &mut Context,
    input: Tensor,
    position_ids: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    #[attr(name = "mrope_section")] sections: &[i64],
    #[attr(name = "mrope_layout", default = false)] sections_alternate: bool,
    #[attr(default = false)] interleaved: bool,
    #[attr(default = 0)] num_heads: usize,
    #[attr(name = "rotary_embedding_dim", default = 0)] width: usize,
    #[attr(default = 1.0)] scale: f32,
    #[attr] _is_packed_batching: Option<bool>,
) -> Result<Tensor> {
    let (&[3, batch, length], &[places, pairs]) =
        (&position_ids.shape()[..], &cos_cache.shape()[..])
    else {
        bail!("the positions {position_ids:?} or the table {cos_cache:?} have the wrong shape")
    };
    ensure!(cos_cache.shape() == sin_cache.shape(), "{cos_cache:?} and {sin_cache:?} differ");
    let fits = sections.iter().all(|size| (0..=pairs as i64).contains(size))
        && sections.iter().sum::<i64>() == pairs as i64;
    let (&[time, height, across], true) = (sections, fits) else {
        bail!("{sections:?} are not three sections of {pairs} pairs")
    };

    let shape = position_ids.narrow(0, 0, 1)?.unsqueeze(&[3])?.shape().with(3, pairs);
    let [row, token, pair] = [1, 2, 3].map(|axis| Expr::coordinate(&shape, axis));
    let section = if sections_alternate {
        let (round, turn) = (&pair / 3, &pair - &pair / 3 * 3);
        ((turn.eq(1) & round.lt(height)) | (turn.eq(2) & round.lt(across))).select(turn, 0)
    } else {
        pair.ge(time).cast(pair.dtype()) + pair.ge(time + height).cast(pair.dtype())
    };
    let angle = [position_ids.at(&[section, row, token]).checked_id(places), pair];
    let mut per_token_table = |table: &Tensor| {
        let table = cx.map(table.at(&angle).widened() * scale)?;
        cx.reshape(&table, [batch * length, pairs])
    };
    let tables = [&per_token_table(&cos_cache)?, &per_token_table(&sin_cache)?];
    let heads = match input.shape()[..] {
        [_, _, hidden] if width == 0 && pairs > 0 => hidden / (2 * pairs),
        _ => num_heads,
    };
    by_heads(cx, &input, heads, |cx, x| {
        let positions = per_token(&Tensor::indices([batch, length])?, x)?;
        Rotation { tables, positions, width, interleaved }.apply(cx, x)
    })
}

/// Applies `turn` to `x` as `[batch, heads, length, size]`, and gives the result the rank of `x`.
fn by_heads(
    cx: &mut Context,
    x: &Tensor,
    heads: usize,
    turn: impl FnOnce(&mut Context, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    if x.rank() == 4 {
        return turn(cx, x);
    }
    let split = split_heads(cx, x, heads)?;
    let turned = turn(cx, &split)?;
    merge_heads(cx, &turned)
}
