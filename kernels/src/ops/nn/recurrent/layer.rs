//! What RNN, GRU and LSTM share: their operands, and the walk through time.
//!
//! Both directions advance in the same dispatches, as a batch. So tensors here have the direction
//! first, and a sequence is stored in the order that its direction reads it.

use super::Direction;
use crate::primitives::{Stack, Unit, Walk, concat, matmul};
use crate::record::prelude::*;

/// Every step is recorded before any runs, and takes about a kilobyte.
const MAX_STEPS: usize = 1 << 18;
const MAX_GATES: usize = 4;

/// The inputs and attributes that the three operators have in common.
pub(super) struct Operands {
    pub x: Tensor,
    pub w: Tensor,
    pub r: Tensor,
    pub b: Option<Tensor>,
    pub sequence_lens: Option<Tensor>,
    pub direction: Direction,
    pub hidden_size: Option<usize>,
    pub batch_first: bool,
    pub clip: Option<f32>,
}

pub(super) struct Layer {
    /// `[directions, steps, batch, gates × hidden]`: the input's share of every gate, without bias.
    projected: Tensor,
    /// `[directions, hidden, gates × hidden]`.
    recurrence: Tensor,
    /// Those of the input and of the recurrence, each `[directions, 1, gates × hidden]`.
    pub biases: [Tensor; 2],
    /// `[batch, 1]`.
    lengths: Option<Tensor>,
    /// For each direction.
    is_reversed: &'static [bool],
    /// That of a state: `[directions, batch, hidden]`.
    shape: [usize; 3],
    steps: usize,
    /// That of the outputs. Narrow floats are computed as `float32`.
    dtype: DataType,
    batch_first: bool,
    clip: Option<f32>,
}

impl Layer {
    pub fn new(cx: &mut Context, operands: Operands, gates: usize) -> Result<Self> {
        let Operands { x, w, r, b, sequence_lens, direction, batch_first, clip, .. } = operands;
        let is_reversed: &[bool] = match direction {
            Direction::Forward => &[false],
            Direction::Reverse => &[true],
            Direction::Bidirectional => &[false, true],
        };
        ensure!(x.rank() == 3 && r.rank() == 3, "expected three axes, found X {x:?} and R {r:?}");
        let x = x.move_axis(batch_first.into(), 0)?;
        let (dtype, [steps, batch, inputs]) = (x.dtype(), [0, 1, 2].map(|axis| x.shape()[axis]));
        ensure!(steps <= MAX_STEPS, Unsupported, "{steps} steps are more than {MAX_STEPS}");
        let (directions, hidden) =
            (is_reversed.len(), operands.hidden_size.unwrap_or(r.shape()[2]));
        let width = hidden.saturating_mul(gates);

        let w = operand(cx, "W", Some(w), &[directions, width, inputs], dtype)?;
        let r = operand(cx, "R", Some(r), &[directions, width, hidden], dtype)?.move_axis(1, 2)?;
        let b = operand(cx, "B", b, &[directions, 2 * width], dtype)?.unsqueeze(&[1])?;
        let x = cx.map(x.expr().widened())?.padded_rank(1, 0);
        let x = x.broadcast_to(&x.shape().with(0, directions))?;
        let x = in_reading_order(cx, &x, is_reversed)?;
        let rows = cx.reshape(&x, [directions, steps * batch, inputs])?;
        let projected = matmul(cx, &rows, &w.move_axis(1, 2)?)?;
        Ok(Self {
            projected: cx.reshape(&projected, [directions, steps, batch, width])?,
            recurrence: r,
            biases: [b.narrow(2, 0, width)?, b.narrow(2, width, width)?],
            lengths: sequence_lens.map(|given| lengths(cx, &given, batch, steps)).transpose()?,
            is_reversed,
            shape: [directions, batch, hidden],
            steps,
            dtype,
            batch_first,
            clip,
        })
    }

    /// The recurrence for a product at each step.
    pub fn recurrence_in_rows(&self, cx: &mut Context) -> Result<Tensor> {
        // A weight is rearranged as it is uploaded; anything else would be at every step.
        let r = &self.recurrence;
        if r.is_known() { Ok(r.clone()) } else { cx.contiguous(r) }
    }

    pub fn directions(&self) -> usize {
        self.shape[0]
    }

    /// The state before the first step: zeros unless it is given.
    pub fn initial(&self, cx: &mut Context, name: &str, given: Option<Tensor>) -> Result<Tensor> {
        let [directions, batch, hidden] = self.shape;
        let shape = if self.batch_first { [batch, directions, hidden] } else { self.shape };
        let state = operand(cx, name, given, &shape, self.dtype)?;
        let like = self.projected.shape().select([0, 2].into_iter());
        Ok(state.move_axis(self.batch_first.into(), 0)?.varying_as(&like))
    }

    /// A weight for each unit of `gates` gates, as `[directions, 1, gates × hidden]`.
    pub fn per_unit(
        &self,
        cx: &mut Context,
        name: &str,
        x: Tensor,
        gates: usize,
    ) -> Result<Tensor> {
        let [directions, _, hidden] = self.shape;
        operand(cx, name, Some(x), &[directions, gates * hidden], self.dtype)?.unsqueeze(&[1])
    }

    /// The part of the last axis of `x` that belongs to `count` gates from `first` on.
    pub fn gates(&self, x: &Tensor, first: usize, count: usize) -> Result<Tensor> {
        x.narrow(2, first * self.shape[2], count * self.shape[2])
    }

    /// The argument of a gate's activation, within the attribute `clip`.
    pub fn clipped(&self, x: Expr) -> Expr {
        self.clip.map_or(x.clone(), |bound| x.clamp(-bound, bound))
    }

    /// The `extras` and the `states` of every unit, with the shares of its gates.
    pub fn units(
        &self,
        [own, input]: [&Tensor; 2],
        extras: Option<&Tensor>,
        states: &[Tensor],
    ) -> Result<Unit> {
        let each = |x: &Tensor| -> Result<Vec<Expr>> {
            let count = x.shape()[2].checked_div(self.shape[2]).unwrap_or(MAX_GATES);
            (0..count).map(|gate| self.gates(x, gate, 1).map(Expr::from)).collect()
        };
        Ok(Unit {
            own: each(own)?,
            input: each(input)?,
            extras: extras.map_or(Ok(Vec::new()), each)?,
            states: states.iter().map(Tensor::expr).collect(),
            direction: Expr::coordinate(&self.shape, 0),
        })
    }

    /// Advances the states through time, the hidden one first. Gives Y, and then each last state.
    ///
    /// The input's share of the gates has `bias` added.
    pub fn advance<const N: usize>(
        &self,
        cx: &mut Context,
        bias: Expr,
        extras: Option<&Tensor>,
        states: [Tensor; N],
        cell: impl Fn(&Unit) -> [Expr; N],
    ) -> Result<Vec<Tensor>> {
        let (inputs, is_running) = (self.inputs(cx, bias.clone())?, self.is_running(cx)?);
        let weights = self.recurrence.move_axis(2, 1)?;
        let walk = Walk { inputs: &inputs, weights, extras, is_running: is_running.as_ref() };
        if walk.suits(cx) {
            let (history, states) = walk.run(cx, states, cell)?;
            return self.outputs(cx, &history, &states, is_running);
        }
        let recurrence = self.recurrence_in_rows(cx)?;
        self.unroll(cx, bias, states, |cx, input, states| {
            let own = matmul(cx, &states[0], &recurrence)?;
            Ok(cell(&self.units([&own, input], extras, states)?))
        })
    }

    /// Like [`advance`](Self::advance), for a `cell` that makes its own products. It is given the
    /// input's share of the gates, and the states.
    pub fn unroll<const N: usize>(
        &self,
        cx: &mut Context,
        bias: Expr,
        mut states: [Tensor; N],
        cell: impl Fn(&mut Context, &Tensor, &[Tensor; N]) -> Result<[Expr; N]>,
    ) -> Result<Vec<Tensor>> {
        let (inputs, is_running) = (self.inputs(cx, bias)?, self.is_running(cx)?);
        let mut history = Stack::default();
        for step in 0..self.steps {
            let next = cell(cx, &inputs.pick(1, step)?, &states)?;
            for (state, next) in states.iter_mut().zip(next) {
                *state = cx.map(match &is_running {
                    Some(is_running) => is_running.pick(1, step)?.expr().select(next, &*state),
                    None => next,
                })?;
            }
            history.push(cx, &states[0])?;
        }

        let history = match self.steps {
            0 => Tensor::empty(Shape::join([&[0], &self.shape]), states[0].dtype())?,
            _ => history.joined(cx)?,
        };
        self.outputs(cx, &history, &states, is_running)
    }

    fn inputs(&self, cx: &mut Context, bias: Expr) -> Result<Tensor> {
        let bias = cx.map(bias)?.unsqueeze(&[1])?;
        cx.map(self.projected.expr() + bias)
    }

    /// Y from the `history`, of `[steps, directions, batch, hidden]`, and then the last `states`.
    fn outputs(
        &self,
        cx: &mut Context,
        history: &Tensor,
        states: &[Tensor],
        is_running: Option<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let y = self.output(cx, &history.move_axis(1, 0)?, is_running.as_ref().map(Expr::from))?;
        let y = in_reading_order(cx, &y, self.is_reversed)?.varying_as(self.projected.shape());
        let mut outputs =
            vec![y.permute(if self.batch_first { &[2, 1, 0, 3] } else { &[1, 0, 2, 3] })?];
        for state in states {
            // As in ONNX Runtime, a sequence of length 0 ends in zeros.
            let has_begun = self.lengths.as_ref().map(|lengths| lengths.expr().gt(0));
            outputs.push(self.output(cx, state, has_begun)?.move_axis(0, self.batch_first.into())?);
        }
        Ok(outputs)
    }

    /// `[directions, steps, batch, 1]`: whether a step lies within its sequence.
    fn is_running(&self, cx: &mut Context) -> Result<Option<Tensor>> {
        let Some(lengths) = &self.lengths else { return Ok(None) };
        let shape = [self.directions(), self.steps, self.shape[1], 1];
        let is_within = cx.map(Expr::coordinate(&shape, 1).lt(lengths))?;
        in_reading_order(cx, &is_within.broadcast_to(&shape)?, self.is_reversed).map(Some)
    }

    fn output(&self, cx: &mut Context, x: &Tensor, is_valid: Option<Expr>) -> Result<Tensor> {
        cx.map(is_valid.map_or(x.expr(), |is_valid| is_valid.select(x, 0)).cast(self.dtype))
    }
}

/// An input that must have this shape and type, widened. If it is omitted, zeros.
fn operand(
    cx: &mut Context,
    name: &str,
    given: Option<Tensor>,
    shape: &[usize],
    dtype: DataType,
) -> Result<Tensor> {
    let Some(x) = given else { return Tensor::full(shape, dtype.widened(), 0) };
    let fits = x.dtype() == dtype && **x.shape() == *shape;
    ensure!(fits, "expected {name} to be {dtype}{shape:?}, found {x:?}");
    cx.map(x.expr().widened())
}

fn lengths(cx: &mut Context, given: &Tensor, batch: usize, steps: usize) -> Result<Tensor> {
    let fits = given.dtype().is_integer() && **given.shape() == [batch];
    ensure!(fits, "expected sequence_lens to be int32[{batch}], found {given:?}");
    let lengths = given.padded_rank(0, 1).expr();
    let failure = format!("a sequence length is outside 0 to {steps}");
    cx.map(lengths.require(lengths.ge(0) & lengths.le(steps), failure).cast(DataType::Int32))
}

/// Turns around the steps of each reversed direction in `[directions, steps, ...]`.
fn in_reading_order(cx: &mut Context, x: &Tensor, is_reversed: &[bool]) -> Result<Tensor> {
    let part = |(direction, &is_reversed): (usize, &bool)| {
        let part = x.narrow(0, direction, 1)?;
        if is_reversed { part.flipped(1) } else { Ok(part) }
    };
    concat(cx, &is_reversed.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?, 0)
}
