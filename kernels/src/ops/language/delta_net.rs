//! The gated delta network of hybrid language models, and the gates around it.

use opweave_macros::Named;

use super::linear_attention::{UpdateRule, repeat_heads};
use crate::ops::math::activation::{softplus_of, swish_of};
use crate::primitives::{Recurrence, Reduction, normalize, reduce};
use crate::record::Off;
use crate::record::prelude::*;

/// What turns a projection into a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum GateActivation {
    /// It is the gate already.
    None = 0,
    /// `1 / (1 + exp(-x))`.
    Sigmoid = 1,
    /// `x * sigmoid(x)`.
    Silu = 2,
    /// The same as `silu`.
    Swish = 3,
    /// `ln(1 + exp(x))`.
    Softplus = 4,
    /// The same as `softplus`.
    Qwen = 5,
    /// The same as `sigmoid`.
    Kda = 6,
}

impl GateActivation {
    fn of(self, x: &Expr) -> Expr {
        match self {
            Self::None => x.clone(),
            Self::Sigmoid | Self::Kda => x.sigmoid(),
            Self::Silu | Self::Swish => swish_of(x, 1.0),
            Self::Softplus | Self::Qwen => softplus_of(x),
        }
    }
}

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32], note = "no capture of the state's updates")]
fn gated_delta_net(
    cx: &mut Context,
    query: Tensor,
    key: Option<Tensor>,
    value: Option<Tensor>,
    cu_seqlens: Option<Tensor>,
    decay: Option<Tensor>,
    beta: Option<Tensor>,
    initial_state: Option<Tensor>,
    a_log: Option<Tensor>,
    dt_bias: Option<Tensor>,
    _capture_count: Option<Tensor>,
    _state_update_active: Option<Tensor>,
    #[attr(default = UpdateRule::GatedDelta)] update_rule: UpdateRule,
    #[attr(default = 0.0)] scale: f32,
    #[attr(default = false)] qk_l2_norm: bool,
    #[attr(default = GateActivation::None)] gate_activation: GateActivation,
    #[attr(default = GateActivation::None)] beta_activation: GateActivation,
    #[attr(default = -5.0)] gate_lower_bound: f32,
    #[attr] _chunk_size: Option<i64>,
    #[attr] _state_update_capacity: Off,
) -> Result<(Tensor, Tensor)> {
    update_rule.check(&decay, &beta)?;
    let past = initial_state.map(|state| state.permute(&[0, 1, 3, 2])).transpose()?;
    let [q, k, v] = match key.zip(value) {
        Some((key, value)) => [query, key, value],
        None => unpack_operands(cx, &query, past.as_ref())?,
    };
    ensure!([&q, &k, &v].iter().all(|x| (3..=4).contains(&x.rank())), "{q:?} has no heads");
    let (result, tokens) = (v.shape().clone(), v.shape()[..v.rank() - 2].iter().product::<usize>());
    let entries = match (&cu_seqlens, &past) {
        (Some(_), _) => 1,
        (None, _) if v.rank() == 4 => result[0],
        (None, Some(past)) => past.shape()[0],
        (None, None) => bail!("without cu_seqlens, initial_state must tell the size of the batch"),
    };
    let (rows, heads) = ([entries, tokens / entries.max(1)], result[v.rank() - 2]);

    let v = cx.reshape(&v, Shape::join([&rows, &result[v.rank() - 2..]]))?;
    let [q, k] = [q, k].map(|x| {
        let x = cx.reshape(&x, Shape::join([&rows, &x.shape()[x.rank() - 2..]]))?;
        let x = if qk_l2_norm { to_unit_length(cx, &x)? } else { x };
        repeat_heads(cx, &x, heads)
    });
    let (q, k) = (q?, k?);
    let decay = decay.map(|decay| {
        let decay = by_head(cx, &decay, &rows, heads)?.expr().widened();
        let decay = activate_decay(cx, decay, gate_activation, [a_log, dt_bias], gate_lower_bound)?;
        cx.map(decay)?.broadcast_to(k.shape())
    });
    let decay = decay.transpose()?;
    let beta = beta.map(|beta| {
        let beta = cx.reshape(&beta, Shape::join([&rows, &[heads]]))?;
        cx.map(beta_activation.of(&beta.expr().widened()))
    });
    let beta = beta.transpose()?;
    let starts = cu_seqlens.map(|starts| checked_starts(cx, &starts, tokens)).transpose()?;

    let [y, state, _] = Recurrence { q, k, v, decay, beta, starts, scale }.run(cx, past, None)?;
    Ok((cx.reshape(&y, result)?, state.permute(&[0, 1, 3, 2])?))
}

/// Cuts queries, keys and values that lie side by side into the heads that the `state` has.
fn unpack_operands(cx: &mut Context, all: &Tensor, state: Option<&Tensor>) -> Result<[Tensor; 3]> {
    let Some(&[_, heads, key_size, value_size]) = state.map(|state| &state.shape()[..]) else {
        bail!("packed queries, keys and values need an initial_state")
    };
    let last = all.shape().axis(-1)?;
    let keys = all.shape()[last].saturating_sub(heads * value_size) / 2;
    let fits = 2 * keys + heads * value_size == all.shape()[last];
    ensure!(fits && key_size > 0, "{all:?} does not fit the state {state:?}");
    let mut part = |start, heads: usize, size: usize, width| {
        let shape = Shape::join([&all.shape()[..last], &[heads, size]]);
        cx.reshape(&all.narrow(last, start, width)?, shape)
    };
    Ok([
        part(0, keys / key_size, key_size, keys)?,
        part(keys, keys / key_size, key_size, keys)?,
        part(2 * keys, heads, value_size, heads * value_size)?,
    ])
}

/// Sees `x` as `[outer..., heads, the rest]`.
fn by_head(cx: &mut Context, x: &Tensor, outer: &[usize], heads: usize) -> Result<Tensor> {
    let count = outer.iter().product::<usize>() * heads;
    let rest = x.shape().elements().checked_div(count).unwrap_or(1);
    cx.reshape(x, Shape::join([outer, &[heads, rest]]))
}

fn to_unit_length(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    const EPSILON: f32 = 1e-12;
    let x = x.expr().widened();
    let squares = reduce(cx, x.square(), &[false, false, false, true], Reduction::Sum)?;
    cx.map(x / (squares.expr() + EPSILON).sqrt())
}

/// The logarithm of the decay, from a projection of `[batch, length, heads, 1 or key size]`.
fn activate_decay(
    cx: &mut Context,
    x: Expr,
    activation: GateActivation,
    parameters: [Option<Tensor>; 2],
    lower_bound: f32,
) -> Result<Expr> {
    use GateActivation::{Kda, Qwen, Sigmoid, Softplus};
    if activation == GateActivation::None {
        return Ok(x);
    }
    let [Some(a_log), Some(bias)] = parameters else {
        bail!("the gate {activation} needs a_log and dt_bias")
    };
    let heads = x.shape()[2];
    let rate = by_head(cx, &a_log, &[], heads)?.expr().widened().exp();
    let x = x + by_head(cx, &bias, &[], heads)?.expr().widened();
    match activation {
        Softplus | Qwen => Ok(-rate * softplus_of(&x)),
        Sigmoid | Kda => Ok((rate * x).sigmoid() * lower_bound),
        _ => bail!(InvalidModel, "{activation} is no activation of a decay"),
    }
}

/// Fails the run unless `starts` rises from 0 to the number of `tokens`, which leaves none out.
fn checked_starts(cx: &mut Context, starts: &Tensor, tokens: usize) -> Result<Expr> {
    ensure!(starts.rank() == 1 && starts.shape()[0] > 1, "cu_seqlens is {starts:?}");
    let (place, own) = (Expr::coordinate(starts.shape(), 0), starts.expr().cast(DataType::Int32));
    let before = starts.at(&[&place - 1]).cast(DataType::Int32);
    let is_first = place.eq(0).select(own.eq(0), true);
    let is_last = place.eq(starts.shape()[0] - 1).select(own.eq(tokens), true);
    let failure = "cu_seqlens should rise from 0 to the number of tokens";
    Ok(cx.map(own.require(own.ge(before) & is_first & is_last, failure))?.expr())
}

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32])]
fn linear_attention_gate(
    cx: &mut Context,
    a: Tensor,
    dt_bias: Tensor,
    decay_scale: Tensor,
    b: Option<Tensor>,
) -> Result<(Tensor, Option<Tensor>)> {
    let wide = |x: &Tensor| x.broadcast_to(a.shape()).map(|x| x.expr().widened());
    let decay = wide(&decay_scale)? * softplus_of(&(wide(&a)? + wide(&dt_bias)?));
    let beta = b.map(|b| cx.map(b.expr().sigmoid())).transpose()?;
    Ok((cx.map(decay.cast(a.dtype()))?, beta))
}

#[kernel(domain = "com.microsoft", op = "GatedRMSNorm", since = 1, types = [f16, bf16, f32])]
fn gated_rms_norm(
    cx: &mut Context,
    x: Tensor,
    scale: Tensor,
    gate: Tensor,
    #[attr(default = GateActivation::Silu)] activation: GateActivation,
    #[attr(default = 1e-5)] epsilon: f32,
) -> Result<Tensor> {
    let (size, width) = (scale.shape().elements(), x.shape().last().copied().unwrap_or(1));
    let fits = size > 0 && width.is_multiple_of(size) && gate.shape() == x.shape();
    ensure!(fits, "cannot normalize {x:?} with the scale {scale:?} and the gate {gate:?}");
    let shape = [x.shape().elements() / size, size];
    let (rows, gate) = (cx.reshape(&x, shape)?, cx.reshape(&gate, shape)?);
    let scaled = normalize(cx, &rows, &[false, true], false, epsilon)?.expr().widened()
        * cx.reshape(&scale, [size])?.expr().widened();
    let y = cx.map((scaled * activation.of(&gate.expr().widened())).cast(x.dtype()))?;
    cx.reshape(&y, x.shape())
}
