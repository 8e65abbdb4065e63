//! Recurrent layers. One product takes the inputs of all steps; each step is then a product and
//! one or two maps.

mod activation;
mod layer;
pub(crate) mod lstm;

use opweave_macros::Named;

use self::activation::Choice;
use self::layer::{Layer, Operands};
use crate::primitives::{concat, matmul};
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
    layer.unroll(cx, input_bias.expr() + own_bias, states, |cx, input, [hidden]| {
        let sum = matmul(cx, hidden, &layer.recurrence)?.expr() + input;
        Ok([f.apply(&layer.clipped(sum))])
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

    // The weights of the recurrence that apply to the state before it is reset.
    let early = layer.gates(&layer.recurrence, 0, if linear_before_reset { 3 } else { 2 })?;
    let [input_bias, own_bias] = &layer.biases;
    let candidate_bias = layer.gates(own_bias, 2, 1)?;
    let no_bias = Tensor::full(candidate_bias.shape(), own_bias.dtype(), 0)?;
    let gate_bias = concat(cx, &[layer.gates(own_bias, 0, 2)?, no_bias], 2)?;
    layer.unroll(cx, input_bias.expr() + gate_bias, states, |cx, input, [hidden]| {
        let own = matmul(cx, hidden, &early)?;
        let gate = |at| -> Result<Expr> {
            let sum = layer.gates(input, at, 1)?.expr() + layer.gates(&own, at, 1)?;
            Ok(f.apply(&layer.clipped(sum)))
        };
        let (update, reset) = (gate(0)?, gate(1)?);
        let recalled = if linear_before_reset {
            reset * (layer.gates(&own, 2, 1)?.expr() + &candidate_bias)
        } else {
            let kept = cx.map(reset * hidden)?;
            matmul(cx, &kept, &layer.gates(&layer.recurrence, 2, 1)?)?.expr() + &candidate_bias
        };
        let candidate = g.apply(&layer.clipped(recalled + layer.gates(input, 2, 1)?));
        Ok([(1.0 - &update) * candidate + update * hidden])
    })
}
