//! Attention that mixes tokens through a state of fixed size, instead of a cache that grows.

use opweave_macros::Named;

use crate::primitives::{Recurrence, split_heads};
use crate::record::Off;
use crate::record::prelude::*;

/// How a token changes the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "snake_case")]
pub(crate) enum UpdateRule {
    /// It adds the outer product of its key and its value.
    Linear = 0,
    /// The state decays first.
    Gated = 1,
    /// It adds a share of what the state does not yet recall for its key.
    Delta = 2,
    /// Both of these.
    GatedDelta = 3,
}

impl UpdateRule {
    /// Fails unless the rule takes just the gates that are given.
    pub(super) fn check(self, decay: &Option<Tensor>, beta: &Option<Tensor>) -> Result<()> {
        let is_gated = matches!(self, Self::Gated | Self::GatedDelta);
        let is_delta = matches!(self, Self::Delta | Self::GatedDelta);
        let fits = (is_gated, is_delta) == (decay.is_some(), beta.is_some());
        ensure!(fits, "the rule {self} does not take decay {decay:?} and beta {beta:?}");
        Ok(())
    }
}

#[kernel(domain = "ai.onnx", since = 27, types = [f16, bf16, f32])]
fn linear_attention(
    cx: &mut Context,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past_state: Option<Tensor>,
    decay: Option<Tensor>,
    beta: Option<Tensor>,
    #[attr] q_num_heads: usize,
    #[attr] kv_num_heads: usize,
    #[attr(default = 0)] v_num_heads: usize,
    #[attr(default = 0.0)] scale: f32,
    #[attr(default = UpdateRule::GatedDelta)] update_rule: UpdateRule,
    #[attr] _chunk_size: Option<i64>,
) -> Result<Vec<Tensor>> {
    update_rule.check(&decay, &beta)?;
    let heads = if v_num_heads == 0 { kv_num_heads } else { v_num_heads };
    let q = by_token(cx, &query, q_num_heads, heads.max(q_num_heads))?;
    let k = by_token(cx, &key, kv_num_heads, heads)?;
    let v = by_token(cx, &value, heads, heads)?;
    let decay = decay.map(|decay| by_token(cx, &decay, heads, heads)?.broadcast_to(k.shape()));
    let beta = beta.map(|beta| beta.broadcast_to(&k.shape()[..3]));
    let (decay, beta) = (decay.transpose()?, beta.transpose()?);
    let recurrence = Recurrence { q, k, v, decay, beta, starts: None, scale };

    let state_type = past_state.as_ref().unwrap_or(&query).dtype();
    let history = (cx.output_count() > 2).then_some(state_type);
    let [y, state, history] = recurrence.run(cx, past_state, history)?;
    let y = cx.reshape(&y, [y.shape()[0], y.shape()[1], y.shape()[2] * y.shape()[3]])?;
    Ok(vec![y, cx.map(state.expr().cast(state_type))?, history])
}

#[kernel(domain = "com.microsoft", op = "LinearAttention", since = 1, types = [f16, bf16, f32], note = "no window of states")]
fn contrib_linear_attention(
    cx: &mut Context,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past_state: Option<Tensor>,
    decay: Option<Tensor>,
    beta: Option<Tensor>,
    #[attr] q_num_heads: usize,
    #[attr] kv_num_heads: usize,
    #[attr(default = 0.0)] scale: f32,
    #[attr(default = UpdateRule::GatedDelta)] update_rule: UpdateRule,
    #[attr] _chunk_size: Option<i64>,
    #[attr] _state_window: Off,
) -> Result<Vec<Tensor>> {
    // Keys are as long as queries, and may have fewer heads than the values.
    let key_size = split_heads(cx, &query, q_num_heads)?.shape()[3];
    let key_heads = key.shape().last().copied().unwrap_or(0) / key_size.max(1);
    linear_attention(
        cx,
        query,
        key,
        value,
        past_state,
        decay,
        beta,
        q_num_heads,
        key_heads,
        kv_num_heads,
        scale,
        update_rule,
        None,
    )
}

/// Sees `x` as `[batch, length, heads, size]`, each of its `own` heads repeated to make `heads`.
fn by_token(cx: &mut Context, x: &Tensor, own: usize, heads: usize) -> Result<Tensor> {
    let x = split_heads(cx, x, own)?.move_axis(1, 2)?;
    repeat_heads(cx, &x, heads)
}

/// Repeats each head of `[batch, length, own heads, size]` to make `heads`.
pub(super) fn repeat_heads(cx: &mut Context, x: &Tensor, heads: usize) -> Result<Tensor> {
    let own = x.shape()[2];
    ensure!(own > 0 && heads.is_multiple_of(own), "{heads} heads are no multiple of {own}");
    let repeated = x.unsqueeze(&[3])?;
    let repeated = repeated.broadcast_to(&repeated.shape().with(3, heads / own))?;
    cx.reshape(&repeated, x.shape().with(2, heads))
}
