//! Walks a recurrent layer through time, with the product and the cell of a step in one shader.

use crate::compile::Launch;
use crate::ir::{Source, Template, builtin};
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::bucket;

static RECURRENT_STEPS: Template = builtin!("matmul", "recurrent_steps");

const THREADS: usize = 256;
/// Each row reads the weights anew. For more multiplications in a step, a tiled product is faster.
const MAX_PRODUCTS: usize = 1 << 25;
/// One workgroup reads so many weights in about the time of a dispatch.
const MAX_WEIGHTS_OF_A_WORKGROUP: usize = 1 << 16;
/// Mesa 22 ends a thread's loops after 65,535 iterations.
const MAX_ITERATIONS: usize = 1 << 14;

/// What a cell computes the next states of one unit from. The lists may be longer than it needs.
pub(crate) struct Unit {
    /// The recurrence's share of each gate.
    pub own: Vec<Expr>,
    /// The input's share of each gate.
    pub input: Vec<Expr>,
    /// Up to three weights that the unit has to itself.
    pub extras: Vec<Expr>,
    /// The hidden state, and an LSTM's memory.
    pub states: Vec<Expr>,
    /// 0 or 1, as `int32`.
    pub direction: Expr,
}

/// The operands of all steps, in `float32`.
pub(crate) struct Walk<'a> {
    /// `[directions, steps, batch, gates × hidden]`.
    pub inputs: &'a Tensor,
    /// `[directions, gates × hidden, hidden]`.
    pub weights: Tensor,
    /// `[directions, 1, count × hidden]`.
    pub extras: Option<&'a Tensor>,
    /// `[directions, steps, batch, 1]`. A step that is not running keeps the states.
    pub is_running: Option<&'a Tensor>,
}

impl Walk<'_> {
    /// `[directions, steps, batch, gates, hidden]`.
    fn sizes(&self) -> [usize; 5] {
        let (shape, hidden) = (self.inputs.shape(), self.weights.shape()[2]);
        [shape[0], shape[1], shape[2], shape[3] / hidden.max(1), hidden]
    }

    pub fn suits(&self, cx: &Context) -> bool {
        let [directions, _, _, gates, hidden] = self.sizes();
        let rows = cx.capacity(self.inputs.shape(), [2]);
        let products = Shape::from([directions, rows, gates, hidden, hidden]).elements();
        // With the history, which may be a page larger, all operands then fit eight bindings.
        let is_bindable = |x: &Tensor| cx.pages().of(&x.source) <= 1;
        self.inputs.dtype() == DataType::Float32
            && self.inputs.shape().elements() > 0
            && hidden.is_multiple_of(4)
            && products <= MAX_PRODUCTS
            && [self.inputs, &self.weights].into_iter().all(is_bindable)
    }

    /// The hidden state after each step, as `[steps, directions, batch, hidden]`, and the last of
    /// each of the `states`, which are `[directions, batch, hidden]`.
    pub fn run<const N: usize>(
        &self,
        cx: &mut Context,
        mut states: [Tensor; N],
        cell: impl Fn(&Unit) -> [Expr; N],
    ) -> Result<(Tensor, [Tensor; N])> {
        let [directions, steps, batch, gates, hidden] = self.sizes();
        let has_whole_sequence = gates * hidden * hidden <= MAX_WEIGHTS_OF_A_WORKGROUP;
        let lanes = if has_whole_sequence { 8 } else { 16 }.min(bucket(hidden / 4));
        let (stride, workgroups) = if has_whole_sequence {
            let rounds = hidden.div_ceil(THREADS / lanes);
            (MAX_ITERATIONS / (rounds * (2 + hidden / 4 / lanes)), directions * batch)
        } else {
            (1, (directions * batch * hidden).div_ceil(THREADS / lanes))
        };

        states[0] = states[0].broadcast_to(&[steps + 1, directions, batch, hidden])?;
        let mut buffers = Vec::new();
        for (state, name) in states.iter_mut().zip(["history", "memory"]) {
            *state = cx.stored(state)?;
            let Source::Device(buffer) = state.source else { bail!("{name} is not on the GPU") };
            buffers.push((name, buffer));
        }
        // There are equally many stretches for all lengths of a bucket.
        let rounds = steps.div_ceil(stride);
        let stretches = bucket(rounds).div_ceil(Launch::MAX_REPETITIONS);
        for stretch in 0..stretches {
            let start =
                |stretch: usize| (rounds as u64 * stretch as u64 / stretches as u64) as usize;
            let (first, end) = (start(stretch), start(stretch + 1));
            let own_steps = steps.min(end * stride) - first * stride;
            let mut dispatch = (self.declare(cx.dispatch(&RECURRENT_STEPS)))
                .constant("lanes", lanes)
                .constant("has_whole_sequence", has_whole_sequence)
                .uniform("first_round", first)
                .uniform("round_steps", stride)
                .repeated(end - first)
                .products(&[directions, own_steps, batch, gates, hidden, hidden])
                .workgroups(workgroups);
            for (position, &(name, buffer)) in buffers.iter().enumerate() {
                let next = |unit: &Unit| cell(unit)[position].clone();
                dispatch = with_cell(dispatch, position, next).overwrite(name, buffer);
            }
            let [] = dispatch.run()?;
        }
        let history = states[0].narrow(0, 1, steps)?;
        states[0] = history.pick(0, steps - 1)?;
        Ok((history, states))
    }

    fn declare<'cx>(&self, dispatch: Dispatch<'cx>) -> Dispatch<'cx> {
        let [directions, steps, batch, gates, hidden] = self.sizes();
        let mut dispatch = dispatch
            .subgroups()
            .constant("gates", gates)
            .constant("extras", self.extras.map_or(0, |extras| extras.shape()[2] / hidden))
            .uniform("steps", steps)
            .divisor("batch", batch)
            .uniform("sequences", directions * batch)
            .divisor("hidden", hidden)
            .input("input", self.inputs)
            .input("weights", &self.weights)
            .quads(true);
        for (name, operand) in [("extra", self.extras), ("running", self.is_running)] {
            if let Some(operand) = operand {
                dispatch = dispatch.input(name, operand);
            }
        }
        dispatch
    }
}

/// Declares the function that gives the `next` value of the state at `position`.
fn with_cell(dispatch: Dispatch, position: usize, next: impl Fn(&Unit) -> Expr) -> Dispatch {
    let mut parameters = [DataType::Float32; 14];
    parameters[13] = DataType::Int32;
    dispatch.function(["next_hidden", "next_memory"][position], parameters, |arguments| {
        next(&Unit {
            own: arguments[..4].to_vec(),
            input: arguments[4..8].to_vec(),
            extras: arguments[8..11].to_vec(),
            states: arguments[11..13].to_vec(),
            direction: arguments[13].clone(),
        })
    })
}
