//! Calls a program's kernels in order, and pauses when one needs a value from the GPU.

use std::ops::Range;
use std::time::Instant;

use opweave_kernels::registry::{Flow, Outcome, SubgraphCall};
use opweave_kernels::trace::{self, Attempt, Demand, Trace};
use opweave_kernels::{BufferId, Context, DataType, Result, Shape, Value, ensure};
use smallvec::SmallVec;

use super::interrupt::Interrupt;
use super::output::{Output, settle};
use super::program::{Call, Operand, Program};
use super::revise::{Obstacle, Recorder};
use super::signature::Wanted;
use crate::graph::{Dim, ValueType};

/// A loop that has recorded this much runs it before going on, so that memory stays bounded.
const MAX_BACKLOG: usize = 1 << 14;
/// A call that has the host work on no more elements is part of planning, and not reported as work.
const SHAPE_ARITHMETIC: usize = 256;

/// Why tracing stopped.
pub(super) enum Pause {
    /// Answer the demand through the trace, and resume.
    Needs(Demand),
    /// Run the steps so far, and resume.
    Full,
    Done(Vec<Output>),
}

/// A block that is being traced.
struct Frame {
    block: usize,
    /// The call to make next.
    next: usize,
    /// The rest of that call once it has entered a subgraph, and then the subgraph's outputs.
    flow: Option<(Box<dyn Flow>, Vec<Value>)>,
    /// How many frames there have been before this one.
    round: u64,
}

pub(super) struct Tracer<'a> {
    program: &'a Program,
    pub trace: Trace,
    locals: Vec<Value>,
    frames: Vec<Frame>,
    rounds: u64,
    wanted: &'a [Wanted],
    settled: Vec<Value>,
    /// It gives way to the reason once there is no chance that the plan can be revised.
    pub recorder: Result<Recorder, Obstacle>,
    /// If it is asked for: each call that the host has computed, and when.
    pub host_work: Option<Vec<(u32, Range<Instant>)>>,
}

/// Gives the value of a finished attempt, or returns its demand.
macro_rules! finished {
    ($attempt:expr) => {
        match $attempt {
            Attempt::Finished(result) => result?,
            Attempt::Needs(demand) => return Ok(Some(Pause::Needs(demand))),
        }
    };
}

impl<'a> Tracer<'a> {
    pub fn new(
        program: &'a Program,
        mut trace: Trace,
        inputs: Vec<Value>,
        wanted: &'a [Wanted],
        recorder: Result<Recorder, Obstacle>,
    ) -> Self {
        trace.reserve(program.blocks[0].calls.len());
        let locals = vec![Value::None; program.local_count];
        let (frames, rounds, settled, host_work) = Default::default();
        let mut tracer =
            Self { program, trace, locals, frames, rounds, wanted, settled, recorder, host_work };
        tracer.enter(0, inputs);
        tracer
    }

    pub fn resume(&mut self, interrupt: &Interrupt) -> Result<Pause> {
        loop {
            interrupt.check()?;
            let Frame { block, next, .. } = *self.top();
            let pause = if self.program.blocks[block].calls.contains(&next) {
                self.advance(next).map_err(|error| self.program.blame(error, &[next as u32]))?
            } else if self.frames.len() > 1 {
                let outputs = self.leave();
                if let Some((_, results)) = &mut self.top().flow {
                    *results = outputs;
                }
                None
            } else {
                self.finish()?
            };
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
    }

    /// The buffers that the rest of the trace may read.
    pub fn live_buffers(&self) -> Vec<BufferId> {
        let flows = self.frames.iter().filter_map(|frame| frame.flow.as_ref());
        let results = flows.clone().flat_map(|(_, results)| results);
        let tensors =
            self.locals.iter().chain(results).chain(&self.settled).flat_map(Value::tensors);
        let tensors = tensors.chain(flows.flat_map(|(flow, _)| flow.held()));
        let mut buffers: Vec<_> = tensors.filter_map(trace::buffer_of).collect();
        buffers.sort_unstable();
        buffers.dedup();
        buffers
    }

    fn top(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    fn enter(&mut self, block: usize, arguments: Vec<Value>) {
        let entered = &self.program.blocks[block];
        for (&local, argument) in entered.inputs.iter().zip(arguments) {
            self.locals[local] = argument;
        }
        self.frames.push(Frame {
            block,
            next: entered.calls.start,
            flow: None,
            round: self.rounds,
        });
        self.rounds += 1;
    }

    /// Ends the top frame, and gives its outputs.
    fn leave(&mut self) -> Vec<Value> {
        let block = &self.program.blocks[self.top().block];
        let output = |&output| fetch(self.program, &self.locals, output).clone();
        let outputs = block.outputs.iter().map(output).collect();
        if let Ok(recorder) = &mut self.recorder {
            recorder.leave(self.program, &block.outputs);
        }
        self.locals[block.locals.clone()].fill(Value::None);
        self.frames.pop();
        outputs
    }

    /// Calls the kernel of the top frame's next call, or what remains of it.
    fn attempt(&mut self) -> Attempt<Outcome> {
        let frame = &self.frames[self.frames.len() - 1];
        let call = &self.program.calls[frame.next];
        self.trace.set_round(frame.round);
        let kernel = |cx: &mut Context| match &frame.flow {
            Some((flow, results)) => flow.resume(cx, results),
            None => {
                let inputs =
                    call.inputs.iter().map(|&input| fetch(self.program, &self.locals, input));
                call.kernel.call(cx, &inputs.collect::<SmallVec<[_; 6]>>())
            }
        };
        let (node, mut allowance) = (frame.next as u32, self.program.limits.allowance());
        let began = self.host_work.as_ref().map(|_| Instant::now());
        let charged = |cx: &mut Context| cx.charging(&mut allowance, kernel);
        let attempt = self.trace.attempt(node, call.outputs.len(), charged);
        if let (Some(work), Some(began), Attempt::Finished(_)) =
            (&mut self.host_work, began, &attempt)
        {
            let inputs = call.inputs.iter().map(|&input| fetch(self.program, &self.locals, input));
            let has_host_type =
                inputs.flat_map(Value::tensors).any(|x| !x.dtype().fits_gpu_buffer());
            let least = if has_host_type { 0 } else { SHAPE_ARITHMETIC };
            work.extend((allowance.spent() > least).then(|| (node, began..Instant::now())));
        }
        attempt
    }

    fn advance(&mut self, index: usize) -> Result<Option<Pause>> {
        let SubgraphCall { graph, arguments, is_skipped, then } = match finished!(self.attempt()) {
            Outcome::Values(values) => {
                let flow = self.top().flow.take().map(|(flow, _)| flow);
                if let Ok(recorder) = &mut self.recorder {
                    recorder.complete(self.program, &self.trace, index, flow, &values);
                }
                return self.complete(&self.program.calls[index], values).map(|()| None);
            }
            Outcome::Call(call) => *call,
        };
        let (declared, given) = (graph.inputs, arguments.len());
        ensure!(
            declared == given,
            InvalidModel,
            "a subgraph has {declared} inputs, and is given {given}"
        );
        // What a loop carries is kept in its flow, where no revision reaches it.
        if is_skipped || given > 0 || self.top().flow.is_some() {
            self.recorder = Err(Obstacle::Loop(index as u32));
        }
        if let Ok(recorder) = &mut self.recorder {
            recorder.enter(self.program, &self.trace, index);
        }
        if is_skipped {
            let stacks = self.empty_stacks(graph.id, arguments)?;
            self.top().flow = Some((then, stacks));
            return Ok(None);
        }
        let is_repeated = self.top().flow.replace((then, Vec::new())).is_some();
        self.enter(graph.id, arguments);
        Ok((is_repeated && self.trace.backlog() >= MAX_BACKLOG).then_some(Pause::Full))
    }

    /// For each output of a block that does not run, a stack of none.
    ///
    /// The block is traced for its types and shapes as far as that needs no data. Nothing reads the
    /// steps, so they are dropped. The outputs that this does not reach are taken as declared.
    fn empty_stacks(&mut self, id: usize, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let (program, block) = (self.program, &self.program.blocks[id]);
        self.enter(id, arguments);
        for call in &program.calls[block.calls.clone()] {
            let Attempt::Finished(Ok(Outcome::Values(values))) = self.attempt() else { break };
            if self.complete(call, values).is_err() {
                break;
            }
        }
        let size = |dim: &Dim| if let Dim::Fixed(size) = dim { *size } else { 0 };
        let stack = |output| match output {
            (Value::Tensor(tensor), _) => trace::empty_stack(tensor.shape(), tensor.dtype()),
            (_, &ValueType::Tensor { dtype, ref shape }) => {
                trace::empty_stack(&shape.iter().flatten().map(size).collect::<Shape>(), dtype)
            }
            _ => trace::empty_stack(&[], DataType::Float32),
        };
        let outputs = self.leave().into_iter().zip(&block.declared);
        outputs.map(|output| stack(output).map(Value::from)).collect()
    }

    fn complete(&mut self, call: &Call, values: impl IntoIterator<Item = Value>) -> Result<()> {
        let mut values = values.into_iter();
        for (position, output) in call.outputs.iter().enumerate() {
            let value = values.next();
            let Some(local) = *output else { continue };
            let is_needed = !call.last_uses.contains(&local);
            ensure!(
                value.is_some() || !is_needed,
                Unsupported,
                "output {position} is not supported"
            );
            if let Some(Value::Tensor(tensor)) = &value {
                self.program.limits.check_rank(tensor.shape())?;
            }
            self.locals[local] = value.unwrap_or_default();
        }
        call.last_uses.iter().for_each(|&local| self.locals[local] = Value::None);
        self.top().next += 1;
        Ok(())
    }

    /// Settles the next output, or ends the trace.
    fn finish(&mut self) -> Result<Option<Pause>> {
        let Some(&Wanted { position, on_device }) = self.wanted.get(self.settled.len()) else {
            let finished = self.settled.iter().map(|x| Output::of(x, self.trace.buffers()));
            return Ok(Some(Pause::Done(finished.collect::<Result<_>>()?)));
        };
        let (output, limits) = (self.program.blocks[0].outputs[position], &self.program.limits);
        let value = fetch(self.program, &self.locals, output);
        let settle = |cx: &mut Context| {
            cx.charging(&mut limits.allowance(), |cx| settle(cx, value, on_device, limits))
        };
        // Copying an output into order is no node's work.
        let no_node = self.program.calls.len() as u32;
        let settled = finished!(self.trace.attempt(no_node, 0, settle));
        if let Ok(recorder) = &mut self.recorder {
            recorder.settle(self.program, &self.trace, (output, on_device), &settled);
        }
        self.settled.push(settled);
        Ok(None)
    }
}

fn fetch<'a>(program: &'a Program, locals: &'a [Value], operand: Operand) -> &'a Value {
    match operand {
        Operand::Absent => &Value::None,
        Operand::Constant(constant) => &program.constants[constant],
        Operand::Local(local) => &locals[local],
    }
}
