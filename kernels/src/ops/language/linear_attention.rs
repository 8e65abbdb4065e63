//! Attention that mixes tokens through a state of fixed size, instead of a cache that grows.

use opweave_macros::Named;

use crate::ir::{Template, builtin};
use crate::primitives::{concat, split_heads};
use crate::record::prelude::*;
use crate::types::bucket;

static LINEAR_ATTENTION: Template = builtin!("attention", "linear_attention");

const THREADS: usize = 256;
/// A column of the state must fit the registers of a workgroup.
const MAX_KEY_SIZE: usize = 4096;
/// Longer sequences take several dispatches: Mesa 22 ends a thread's loops after 65,535 iterations.
const MAX_STEPS: usize = 1 << 15;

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
    let is_gated = matches!(update_rule, UpdateRule::Gated | UpdateRule::GatedDelta);
    let is_delta = matches!(update_rule, UpdateRule::Delta | UpdateRule::GatedDelta);
    let fits = (is_gated, is_delta) == (decay.is_some(), beta.is_some());
    ensure!(fits, "the rule {update_rule} does not take decay {decay:?} and beta {beta:?}");
    let heads = if v_num_heads == 0 { kv_num_heads } else { v_num_heads };
    let q = by_token(cx, &query, q_num_heads, heads.max(q_num_heads))?;
    let k = by_token(cx, &key, kv_num_heads, heads)?;
    let v = by_token(cx, &value, heads, heads)?;
    let decay = decay.map(|decay| by_token(cx, &decay, heads, heads)?.broadcast_to(k.shape()));
    let beta = beta.map(|beta| beta.broadcast_to(&k.shape()[..3]));
    let tokens = Tokens { q, k, v, decay: decay.transpose()?, beta: beta.transpose()? };

    let [batch, length, _, key_size, value_size] = tokens.sizes()?;
    let scale = if scale == 0.0 { (key_size as f32).sqrt().recip() } else { scale };
    let shape = Shape::from([batch, heads, key_size, value_size]);
    let mut state = past_state.map_or_else(|| Tensor::full(&shape, query.dtype(), 0), Ok)?;
    ensure!(*state.shape() == shape, "the past state {state:?} should have the shape {shape}");

    let state_type = state.dtype();
    let step = (MAX_STEPS / (1 + tokens.q.shape()[2] / heads)).max(1);
    let (mut outputs, mut histories) = (Vec::new(), Vec::new());
    for first in (0..length.max(1)).step_by(step) {
        let part = tokens.narrow(first, step.min(length - first))?;
        let [y, next, history] = part.run(cx, &state, scale, state_type)?;
        outputs.push(y);
        histories.push(history);
        state = next;
    }
    let y = concat(cx, &outputs, 1)?;
    let y = cx.reshape(&y, [batch, length, y.shape()[2] * value_size])?;
    Ok(vec![y, cx.map(state.expr().cast(state_type))?, concat(cx, &histories, 1)?])
}

/// Sees `x` as `[batch, length, heads, size]`, each of its `own` heads repeated to make `heads`.
fn by_token(cx: &mut Context, x: &Tensor, own: usize, heads: usize) -> Result<Tensor> {
    let x = split_heads(cx, x, own)?.move_axis(1, 2)?;
    ensure!(heads.is_multiple_of(own), "{heads} heads are no multiple of {own}");
    let repeated = x.unsqueeze(&[3])?;
    let repeated = repeated.broadcast_to(&repeated.shape().with(3, heads / own))?;
    cx.reshape(&repeated, x.shape().with(2, heads))
}

/// The operands, each of `[batch, length, heads, ...]`.
struct Tokens {
    q: Tensor,
    k: Tensor,
    v: Tensor,
    decay: Option<Tensor>,
    beta: Option<Tensor>,
}

impl Tokens {
    /// `[batch, length, heads, key size, value size]`.
    fn sizes(&self) -> Result<[usize; 5]> {
        let Self { q, k, v, .. } = self;
        let heads = k.shape()[2];
        let fits = heads > 0
            && q.shape()[2] % heads == 0
            && q.shape().with(2, heads) == *k.shape()
            && v.shape()[..3] == k.shape()[..3]
            && (1..=MAX_KEY_SIZE).contains(&k.shape()[3]);
        ensure!(fits, "cannot attend with {q:?} to {k:?} and {v:?}");
        Ok([k.shape()[0], k.shape()[1], heads, k.shape()[3], v.shape()[3]])
    }

    fn narrow(&self, first: usize, length: usize) -> Result<Self> {
        let part = |x: &Tensor| x.narrow(1, first, length);
        Ok(Self {
            q: part(&self.q)?,
            k: part(&self.k)?,
            v: part(&self.v)?,
            decay: self.decay.as_ref().map(part).transpose()?,
            beta: self.beta.as_ref().map(part).transpose()?,
        })
    }

    /// The result, the last state, and the state after each token if the node has that output.
    fn run(
        self,
        cx: &mut Context,
        state: &Tensor,
        scale: f32,
        history_type: DataType,
    ) -> Result<[Tensor; 3]> {
        let [batch, length, heads, key_size, value_size] = self.sizes()?;
        let (shape, dtype) = (self.q.shape().with(3, value_size), self.q.dtype());
        let history = Shape::from([batch, length, heads, key_size, value_size]);
        let no_history = Tensor::empty(history.with(1, 0), history_type)?;
        if shape.elements() == 0 {
            let history = Tensor::full(&history, history_type, 0)?;
            return Ok([Tensor::empty(shape, dtype)?, state.clone(), history]);
        }
        let keeps_history = cx.output_count() > 2;
        let lanes = (bucket(key_size) / 16).max(1);
        let columns = batch * heads * value_size;
        let mut dispatch = cx
            .dispatch(&LINEAR_ATTENTION)
            .constant("lanes", lanes)
            .constant("items", bucket(key_size) / lanes)
            .uniform("columns", columns)
            .uniform("length", length)
            .uniform("heads", heads)
            .uniform("queries", shape[2] / heads)
            .uniform("key_size", key_size)
            .uniform("value_size", value_size)
            .uniform("scale", scale)
            .input("q", self.q)
            .input("k", self.k.expr().cast(DataType::Float32))
            .input("v", self.v.expr().cast(DataType::Float32))
            .output("y", shape, dtype)
            .update("state", state.expr().cast(DataType::Float32))
            .workgroups(columns.div_ceil(THREADS / lanes));
        if let Some(decay) = self.decay {
            dispatch = dispatch.input("decay", decay.expr().cast(DataType::Float32).exp());
        }
        if let Some(beta) = self.beta {
            dispatch = dispatch.input("beta", beta.expr().cast(DataType::Float32));
        }
        if keeps_history {
            return dispatch.output("states", history, history_type).run();
        }
        let [y, state] = dispatch.run()?;
        Ok([y, state, no_history])
    }
}
