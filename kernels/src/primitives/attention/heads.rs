//! What the attention operators share. Their operands are `[batch, heads, length, size]`.

use super::dot_product::{attend_to_codes, weigh_values};
use super::operands::CodedHeads;
use super::scoring::{Scoring, hide};
use crate::primitives::{Reduction, concat, matmul, reduce};
use crate::record::prelude::*;

/// Marks the keys among scores of `[batch, groups, heads in a group, queries, keys]`.
const KEYS: [bool; 5] = [false, false, false, false, true];

/// Sees `[batch, length, heads · size]` as `[batch, heads, length, size]`.
pub(crate) fn split_heads(cx: &mut Context, x: &Tensor, heads: usize) -> Result<Tensor> {
    match x.shape()[..] {
        [batch, length, width] if heads > 0 && width % heads == 0 => {
            cx.reshape(x, [batch, length, heads, width / heads])?.move_axis(2, 1)
        }
        _ => bail!("cannot split {x:?} into {heads} heads"),
    }
}

/// Undoes [`split_heads`].
pub(crate) fn merge_heads(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    let [batch, heads, length, size] = head_sizes(x)?;
    cx.reshape(&x.move_axis(1, 2)?, [batch, length, heads * size])
}

/// The sizes of a tensor of `[batch, heads, length, size]`.
pub(crate) fn head_sizes(x: &Tensor) -> Result<[usize; 4]> {
    let sizes = x.shape()[..].try_into();
    sizes.map_err(|_| error!("expected [batch, heads, length, size], found {x:?}"))
}

/// The keys or the values of the past, followed by the new ones.
pub(crate) fn extend_past(cx: &mut Context, past: Option<Tensor>, new: Tensor) -> Result<Tensor> {
    match past {
        Some(past) => concat(cx, &[past, new], 2),
        None => Ok(new),
    }
}

/// A point on the way from products to weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Scaled,
    Capped,
    Biased,
    Weights,
}

/// Attention in which a group of query heads shares each head of the keys and the values.
///
/// Its masks are expressions over `[batch, groups, heads in a group, queries, keys]`, which
/// broadcast from [`query`](Self::query), [`key`](Self::key) and the tensors that it aligns.
pub(crate) struct Attention {
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scores: Shape,
    scoring: Scoring,
    /// The axis that the keys and the values have gained.
    shared_axis: i64,
    /// Of the keys, and of the values.
    codes: [Option<CodedHeads>; 2],
    /// Whether a query may be left without any key. Its result is zero then.
    pub may_mask_all: bool,
}

impl Attention {
    /// A window that hides nothing, and can be added to a position without overflow.
    pub const MAX_WINDOW: i64 = 1 << 30;

    /// A `scale` that is absent or zero is one over the root of the head size.
    pub fn new(cx: &mut Context, [q, k, v]: [&Tensor; 3], scale: Option<f32>) -> Result<Self> {
        let [batch, heads, queries, size] = head_sizes(q)?;
        let [_, groups, keys, _] = head_sizes(k)?;
        let fits = groups > 0
            && heads % groups == 0
            && head_sizes(k)? == [batch, groups, keys, size]
            && head_sizes(v)?[..3] == [batch, groups, keys]
            && q.dtype() == k.dtype();
        ensure!(fits, "cannot attend with {q:?} to {k:?} and {v:?}");
        // Heads that share nothing make one group, so that the result has them side by side.
        let is_grouped = heads != groups;
        let [groups, members] = if is_grouped { [groups, heads / groups] } else { [1, heads] };
        let shared = [if is_grouped { 2 } else { 1 }];
        let scale = scale.filter(|&scale| scale != 0.0);
        Ok(Self {
            q: cx.reshape(q, [batch, groups, members, queries, size])?,
            k: k.unsqueeze(&shared)?,
            v: cx.map(v.expr().cast(q.dtype()))?.unsqueeze(&shared)?,
            scores: Shape::from([batch, groups, members, queries, keys]).checked()?,
            scoring: Scoring::new(scale.unwrap_or((size as f32).sqrt().recip())),
            shared_axis: shared[0],
            codes: [None, None],
            may_mask_all: false,
        })
    }

    /// The shape of the scores, as operators have it: `[batch, heads, queries, keys]`.
    pub fn sizes(&self) -> [usize; 4] {
        let scores = &self.scores;
        [scores[0], scores[1] * scores[2], scores[3], scores[4]]
    }

    /// Each score's place among the queries.
    pub fn query(&self) -> Expr {
        Expr::coordinate(&self.scores, 3)
    }

    /// Each score's place among the keys.
    pub fn key(&self) -> Expr {
        Expr::coordinate(&self.scores, 4)
    }

    /// Aligns a tensor that broadcasts to [`sizes`](Self::sizes) with the scores.
    pub fn align(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        x.broadcast_to(&self.sizes())?;
        let x = x.padded_rank(4 - x.rank(), 0);
        let heads = if x.shape()[1] == 1 { &[1, 1] } else { &self.scores[1..3] };
        cx.reshape(&x, Shape::join([&x.shape()[..1], heads, &x.shape()[2..]]))
    }

    /// Tells what the keys and the values have been decoded from, which takes less time to read.
    pub fn offer_codes(&mut self, offered: [Option<CodedHeads>; 2]) -> Result<()> {
        let align = |x: &Tensor| x.padded_rank(4 - x.rank(), 0).unsqueeze(&[self.shared_axis]);
        for (own, offered) in self.codes.iter_mut().zip(offered) {
            if let Some(CodedHeads { codes, scale }) = offered {
                *own = Some(CodedHeads { codes: align(&codes)?, scale: align(&scale)? });
            }
        }
        Ok(())
    }

    /// Aligns one integer for each batch entry with the scores, as `int32`.
    pub fn per_entry(&self, cx: &mut Context, x: &Tensor) -> Result<Expr> {
        Ok(cx.reshape(x, [self.scores[0], 1, 1, 1, 1])?.expr().cast(DataType::Int32))
    }

    /// Adds to the scores.
    pub fn add_bias(&mut self, bias: impl Into<Expr>) {
        let bias = bias.into().cast(self.q.dtype().widened());
        let earlier = self.scoring.bias.take();
        self.scoring.bias = Some(earlier.map_or(bias.clone(), |earlier| earlier + bias));
    }

    /// Adds a key that has no value, with one of these `scores` for each head.
    pub fn add_sink(&mut self, cx: &mut Context, scores: &Tensor) -> Result<()> {
        self.scoring.sink = Some(self.align(cx, &scores.padded_rank(0, 2))?);
        Ok(())
    }

    /// If `magnitude` is positive, scores are squashed to it before the bias is added.
    pub fn cap(&mut self, magnitude: f32) {
        self.scoring.softcap = magnitude;
    }

    /// If `wanted`, weights that are NaN become 0.
    pub fn zero_nan(&mut self, wanted: bool) {
        self.scoring.zeroes_nan = wanted;
    }

    /// Gives no weight to the keys for which `visible` is false.
    pub fn keep(&mut self, visible: Expr) {
        self.scoring.bias = Some(hide(self.scoring.bias.take(), visible, self.q.dtype().widened()));
    }

    /// Skips the keys before `first`, an `int32` that is never less for a later query.
    pub fn start_at(&mut self, first: Expr) {
        let earlier = self.scoring.first.take();
        self.scoring.first = Some(earlier.map_or(first.clone(), |earlier| earlier.max(first)));
    }

    /// Skips the keys from `end` on, which is of the same kind.
    pub fn end_at(&mut self, end: Expr) {
        let earlier = self.scoring.end.take();
        self.scoring.end = Some(earlier.map_or(end.clone(), |earlier| earlier.min(end)));
    }

    fn whole_bias(&self) -> Option<Expr> {
        self.scoring.whole_bias(self.scores[4], self.q.dtype().widened())
    }

    /// The weighted values, and the scores at the `stage` that is asked for.
    pub fn run(self, cx: &mut Context, stage: Option<Stage>) -> Result<(Tensor, Option<Tensor>)> {
        let Some(stage) = stage else {
            let tensors = [&self.q, &self.k, &self.v];
            let y = attend_to_codes(cx, tensors, self.codes.clone(), &self.scoring)?;
            let y = self.clear_masked_rows(cx, y)?;
            return Ok((self.ungroup(cx, &y)?, None));
        };
        let scaled = self.scaled_products(cx)?;
        let capped = cx.map(self.scoring.cap(scaled.expr()))?;
        let biased = cx.map(self.whole_bias().map_or(capped.expr(), |bias| bias + &capped))?;
        let weights = self.scoring.weights(cx, &biased)?;
        let weights = self.clear_masked_rows(cx, weights)?;
        let shown = match stage {
            Stage::Scaled => &scaled,
            Stage::Capped => &capped,
            Stage::Biased => &biased,
            Stage::Weights => &weights,
        };
        let shown = cx.map(shown.expr().cast(self.q.dtype()))?;
        Ok((self.weigh_values(cx, &weights)?, Some(self.ungroup(cx, &shown)?)))
    }

    /// `scale · q × kᵀ`, in at least `float32`: unscaled products can overflow `float16`.
    fn scaled_products(&self, cx: &mut Context) -> Result<Tensor> {
        let [q, k] = [cx.map(self.q.expr().widened())?, cx.map(self.k.expr().widened())?];
        let products = matmul(cx, &q, &k.move_axis(-1, -2)?)?;
        cx.map(products.expr() * self.scoring.scale)
    }

    /// `weights × v`, as `[batch, heads, queries, size]`.
    fn weigh_values(&self, cx: &mut Context, weights: &Tensor) -> Result<Tensor> {
        let v = cx.map(self.v.expr().widened())?;
        let y = weigh_values(cx, weights, &v, self.scoring.zeroes_nan)?;
        let y = cx.map(y.expr().cast(self.q.dtype()))?;
        self.ungroup(cx, &y)
    }

    /// A softmax over nothing but `-inf` is NaN.
    fn clear_masked_rows(&self, cx: &mut Context, x: Tensor) -> Result<Tensor> {
        let Some(bias) = self.may_mask_all.then(|| self.whole_bias()).flatten() else {
            return Ok(x);
        };
        let highest = reduce(cx, bias.broadcast(&[1; 5]), &KEYS, Reduction::Max)?;
        let cleared = highest.expr().eq(f32::NEG_INFINITY).select(0, &x);
        cx.map_in_order(&cleared, &x.layout.memory_order())
    }

    fn ungroup(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        let [batch, heads, queries, _] = self.sizes();
        let size = x.shape()[4];
        cx.reshape(&x.move_axis(3, 1)?, [batch, queries, heads, size])?.move_axis(1, 2)
    }
}
