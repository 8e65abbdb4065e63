//! Recurrent layers. One product takes the inputs of all steps; each step is then one dispatch or
//! less, or in large and unusual layers a product and one or two maps.

mod activation;
mod layer;
pub(crate) mod lstm;

use opweave_macros::Named;

use self::activation::Choice;
use self::layer::{Layer, Operands};
use crate::primitives::{Unit, concat, matmul};
use crate::record::prelude::*;

/// The order in which a recurrent layer reads a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "lowercase")]
pub(crate) enum Direction {
    /// From the first step.
    Forward = 0,
    /// From the last step.
    Reverse = 1,
    /// Both, each with weights of its own.
    Bidirectional = 2,
}

#[kernel(domain = "ai.onnx", op = "RNN", since = 1, types = [floats])]
fn rnn(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Option<Tensor>,
    sequence_lens: Option<Tensor>,
    initial_h: Option<Tensor>,
    #[attr(default = &[])] activations: &[String],
    #[attr(name = "activation_alpha", default = &[])] alphas: &[f32],
    #[attr(name = "activation_beta", default = &[])] betas: &[f32],
    #[attr] clip: Option<f32>,
    #[attr(default = Direction::Forward)] direction: Direction,
    #[attr] hidden_size: Option<usize>,
    #[attr(name = "layout", default = false)] batch_first: bool,
    #[attr] _output_sequence: Option<bool>,
) -> Result<Vec<Tensor>> {
    let operands =
        Operands { x, w, r, b, sequence_lens, direction, hidden_size, batch_first, clip };
    let layer = Layer::new(cx, operands, 1)?;
    let [f] = Choice { names: activations, alphas, betas }.resolve(["Tanh"], layer.directions())?;
    let states = [layer.initial(cx, "initial_h", initial_h)?];
    let [input_bias, own_bias] = &layer.biases;
    layer.advance(cx, input_bias.expr() + own_bias, None, states, |unit| {
        [f.apply(unit, &layer.clipped(&unit.own[0] + &unit.input[0]))]
    })
}

/// The gates are update, reset and candidate.
#[kernel(domain = "ai.onnx", op = "GRU", since = 1, types = [floats])]
fn gru(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Option<Tensor>,
    sequence_lens: Option<Tensor>,
    initial_h: Option<Tensor>,
    #[attr(default = &[])] activations: &[String],
    #[attr(name = "activation_alpha", default = &[])] alphas: &[f32],
    #[attr(name = "activation_beta", default = &[])] betas: &[f32],
    #[attr] clip: Option<f32>,
    #[attr(default = Direction::Forward)] direction: Direction,
    #[attr] hidden_size: Option<usize>,
    #[attr(name = "layout", default = false)] batch_first: bool,
    #[attr] _output_sequence: Option<bool>,
    #[attr(default = false)] linear_before_reset: bool,
) -> Result<Vec<Tensor>> {
    let operands =
        Operands { x, w, r, b, sequence_lens, direction, hidden_size, batch_first, clip };
    let layer = Layer::new(cx, operands, 3)?;
    let choice = Choice { names: activations, alphas, betas };
    let [f, g] = choice.resolve(["Sigmoid", "Tanh"], layer.directions())?;
    let states = [layer.initial(cx, "initial_h", initial_h)?];

    let [input_bias, own_bias] = &layer.biases;
    let candidate_bias = layer.gates(own_bias, 2, 1)?;
    let no_bias = Tensor::full(candidate_bias.shape(), own_bias.dtype(), 0)?;
    let gate_bias = concat(cx, &[layer.gates(own_bias, 0, 2)?, no_bias], 2)?;
    let (bias, extras) = (input_bias.expr() + gate_bias, Some(&candidate_bias));
    let gate =
        |unit: &Unit, at: usize| f.apply(unit, &layer.clipped(&unit.input[at] + &unit.own[at]));
    let next = |unit: &Unit, recalled: Expr| {
        let (update, candidate) = (gate(unit, 0), layer.clipped(recalled + &unit.input[2]));
        [(1.0 - &update) * g.apply(unit, &candidate) + update * &unit.states[0]]
    };
    if linear_before_reset {
        return layer.advance(cx, bias, extras, states, |unit| {
            next(unit, gate(unit, 1) * (&unit.own[2] + &unit.extras[0]))
        });
    }

    // The candidate's product needs the reset gates of all units.
    let recurrence = layer.recurrence_in_rows(cx)?;
    let (early, late) = (layer.gates(&recurrence, 0, 2)?, layer.gates(&recurrence, 2, 1)?);
    layer.unroll(cx, bias, states, |cx, input, states| {
        let own = matmul(cx, &states[0], &early)?;
        let unit = layer.units([&own, input], extras, states)?;
        let kept = cx.map(gate(&unit, 1) * &states[0])?;
        Ok(next(&unit, matmul(cx, &kept, &late)?.expr() + &candidate_bias))
    })
}
