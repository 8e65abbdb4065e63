//! LSTM, and the form that ONNX Runtime's quantizer gives it.

use super::Direction;
use super::activation::Choice;
use super::layer::{Layer, Operands};
use crate::primitives::{Quantization, Unit, concat, matmul, quantize_dynamically};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", op = "LSTM", since = 1, types = [floats])]
fn lstm(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Option<Tensor>,
    sequence_lens: Option<Tensor>,
    initial_h: Option<Tensor>,
    initial_c: Option<Tensor>,
    p: Option<Tensor>,
    #[attr(default = &[])] activations: &[String],
    #[attr(name = "activation_alpha", default = &[])] alphas: &[f32],
    #[attr(name = "activation_beta", default = &[])] betas: &[f32],
    #[attr] clip: Option<f32>,
    #[attr(default = Direction::Forward)] direction: Direction,
    #[attr] hidden_size: Option<usize>,
    #[attr(name = "layout", default = false)] batch_first: bool,
    #[attr] _output_sequence: Option<bool>,
    #[attr(default = false)] input_forget: bool,
) -> Result<Vec<Tensor>> {
    let operands =
        Operands { x, w, r, b, sequence_lens, direction, hidden_size, batch_first, clip };
    let choice = Choice { names: activations, alphas, betas };
    let cell = Cell { initial_h, initial_c, peepholes: p, choice, input_forget };
    cell.run(cx, operands, false)
}

/// The input and each step's state are rounded to their codes, but multiplied as floats.
#[kernel(domain = "com.microsoft", op = "DynamicQuantizeLSTM", since = 1, types = [f32])]
fn dynamic_quantize_lstm(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Option<Tensor>,
    sequence_lens: Option<Tensor>,
    initial_h: Option<Tensor>,
    initial_c: Option<Tensor>,
    p: Option<Tensor>,
    w_scale: Tensor,
    w_zero_point: Tensor,
    r_scale: Tensor,
    r_zero_point: Tensor,
    #[attr(default = &[])] activations: &[String],
    #[attr(name = "activation_alpha", default = &[])] alphas: &[f32],
    #[attr(name = "activation_beta", default = &[])] betas: &[f32],
    #[attr] clip: Option<f32>,
    #[attr(default = Direction::Forward)] direction: Direction,
    #[attr] hidden_size: Option<usize>,
    #[attr(default = false)] input_forget: bool,
) -> Result<Vec<Tensor>> {
    let operands = Operands {
        x: rounded_to_codes(cx, &x)?,
        w: dequantize_weights(cx, &w, &w_scale, &w_zero_point)?,
        r: dequantize_weights(cx, &r, &r_scale, &r_zero_point)?,
        b,
        sequence_lens,
        direction,
        hidden_size,
        batch_first: false,
        clip,
    };
    let choice = Choice { names: activations, alphas, betas };
    let cell = Cell { initial_h, initial_c, peepholes: p, choice, input_forget };
    cell.run(cx, operands, true)
}

fn rounded_to_codes(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    let [codes, scale, zero_point] = quantize_dynamically(cx, x)?;
    cx.map(Quantization::per_tensor(&scale, Some(&zero_point))?.dequantize(codes))
}

/// Turns `[directions, inputs, units]` into LSTM's layout. A direction or a unit has its own scale.
fn dequantize_weights(
    cx: &mut Context,
    codes: &Tensor,
    scale: &Tensor,
    zero_point: &Tensor,
) -> Result<Tensor> {
    let codes = codes.move_axis(1, 2)?;
    let spread = |parameter: &Tensor| {
        let trailing = codes.rank().saturating_sub(parameter.rank());
        parameter.padded_rank(0, trailing).broadcast_to(codes.shape()).map(Expr::from)
    };
    cx.map(Quantization::new(spread(scale)?, Some(spread(zero_point)?)).dequantize(&codes))
}

/// The gates are input, output, forget and candidate. The first three have peepholes.
struct Cell<'a> {
    initial_h: Option<Tensor>,
    initial_c: Option<Tensor>,
    peepholes: Option<Tensor>,
    choice: Choice<'a>,
    input_forget: bool,
}

impl Cell<'_> {
    /// If `rounds`, the recurrence sees the hidden state rounded to codes.
    fn run(self, cx: &mut Context, operands: Operands, rounds: bool) -> Result<Vec<Tensor>> {
        let Self { initial_h, initial_c, peepholes, choice, input_forget } = self;
        let layer = Layer::new(cx, operands, 4)?;
        let [f, g, h] = choice.resolve(["Sigmoid", "Tanh", "Tanh"], layer.directions())?;
        let states = [
            layer.initial(cx, "initial_h", initial_h)?,
            layer.initial(cx, "initial_c", initial_c)?,
        ];
        let peepholes = peepholes.map(|p| layer.per_unit(cx, "P", p, 3)).transpose()?;
        let [input_bias, own_bias] = &layer.biases;
        let (bias, extras) = (input_bias.expr() + own_bias, peepholes.as_ref());
        let next = |unit: &Unit| {
            let sum = |at: usize| &unit.own[at] + &unit.input[at];
            let gate = |at: usize, cell: &Expr| {
                let sum = extras.map_or(sum(at), |_| sum(at) + cell * &unit.extras[at]);
                f.apply(unit, &layer.clipped(sum))
            };
            let cell = &unit.states[1];
            let admit = gate(0, cell);
            let keep = if input_forget { 1.0 - &admit } else { gate(2, cell) };
            let cell = keep * cell + admit * g.apply(unit, &layer.clipped(sum(3)));
            [gate(1, &cell) * h.apply(unit, &cell), cell]
        };
        if !rounds {
            return layer.advance(cx, bias, extras, states, next);
        }
        let recurrence = layer.recurrence_in_rows(cx)?;
        layer.unroll(cx, bias, states, |cx, input, states| {
            let round = |direction| rounded_to_codes(cx, &states[0].narrow(0, direction, 1)?);
            let directions = (0..layer.directions()).map(round).collect::<Result<Vec<_>>>()?;
            let recalled = concat(cx, &directions, 0)?;
            let own = matmul(cx, &recalled, &recurrence)?;
            Ok(next(&layer.units([&own, input], extras, states)?))
        })
    }
}
