//! Calls a program's kernels in order, and pauses when one needs a value from the GPU.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use opweave_kernels::registry::{Flow, Outcome, SubgraphCall};
use opweave_kernels::trace::{self, Attempt, Demand, Trace};
use opweave_kernels::{Context, DataType, Result, Shape, Tensor, Value, ensure};
use smallvec::SmallVec;

use super::chain::{Cursor, Place, Resumption, State};
use super::interrupt::Interrupt;
use super::output::{Output, settle};
use super::program::{Call, Operand, Program};
use super::query::Query;
use super::revise::{Obstacle, Recorder, Task};
use super::signature::Wanted;
use crate::graph::{Dim, ValueType};

/// A loop that has recorded this much runs it before going on, so that memory stays bounded.
const MAX_BACKLOG: usize = 1 << 14;
/// A call that has the host work on no more elements is part of planning, and not reported as work.
const SHAPE_ARITHMETIC: usize = 256;

/// Why tracing stopped.
pub(super) enum Pause {
    /// It can go on once the demand is answered.
    Needs(Demand),
    /// The steps so far should run first.
    Full,
    Done(Vec<Output>),
}

/// A block that is being traced.
struct Frame {
    cursor: Cursor,
    /// The rest of the next call, once that has entered a subgraph.
    flow: Option<Arc<dyn Flow>>,
    /// How many frames there have been before this one.
    round: u64,
}

pub(super) struct Tracer<'a> {
    program: &'a Program,
    pub trace: Trace,
    locals: Vec<Value>,
    frames: Vec<Frame>,
    rounds: u64,
    /// The outputs of the subgraph that was just left, for the top frame's flow.
    results: Vec<Value>,
    wanted: &'a [Wanted],
    settled: Vec<Value>,
    /// It gives way to the reason once there is no chance that the plan can be revised.
    pub recorder: Result<Recorder, Obstacle>,
    /// If it is asked for: each call that the host has computed, and when.
    host_work: Option<&'a mut Vec<(u32, Range<Instant>)>>,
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
    /// It starts where `query` does. `recording` tells what speaks against a journal, if anything.
    pub fn new(
        program: &'a Program,
        mut trace: Trace,
        query: Query<'a>,
        recording: Result<(), Obstacle>,
        host_work: Option<&'a mut Vec<(u32, Range<Instant>)>>,
    ) -> Result<Self> {
        let given = query.signature.declare(|input| Ok(trace.input(input)?.1))?;
        let recorder = recording.map(|()| match query.resumption {
            Some(resumption) => Recorder::resuming(program, &resumption.checkpoint.state),
            None => Recorder::new(program, &given),
        });
        let (frames, rounds, results, settled) = Default::default();
        let mut tracer = Self {
            program,
            trace,
            locals: vec![Value::None; program.local_count],
            frames,
            rounds,
            results,
            wanted: &query.signature.outputs,
            settled,
            recorder,
            host_work,
        };
        if let Some(resumption) = query.resumption {
            tracer.restore(resumption);
        } else {
            tracer.trace.reserve(program.blocks[0].calls.len());
            let inputs = given.into_iter().zip(&program.defaults);
            tracer
                .enter(0, inputs.map(|(given, default)| given.unwrap_or_else(|| default.clone())));
        }
        Ok(tracer)
    }

    fn restore(&mut self, Resumption { checkpoint, answers, .. }: &Resumption) {
        checkpoint.carried.iter().for_each(|buffer| self.trace.carry(buffer.clone()));
        answers.iter().for_each(|(buffer, data)| self.trace.remember(*buffer, data.clone()));
        let State { place, rounds, values, flows } = &checkpoint.state;
        let (mut values, mut flows) = (values.iter().cloned(), flows.iter().cloned());
        for (&local, value) in place.locals.iter().zip(&mut values) {
            self.locals[local] = value;
        }
        self.results = values.by_ref().take(place.results).collect();
        self.settled = values.collect();
        let frame = |(&cursor, &round)| Frame { cursor, flow: flows.next(), round };
        self.frames = place.frames.iter().zip(rounds).map(frame).collect();
        self.rounds = rounds[place.frames.len()];
    }

    pub fn resume(&mut self, interrupt: &Interrupt) -> Result<Pause> {
        loop {
            interrupt.check()?;
            let Cursor { block, next } = self.top().cursor;
            let pause = if self.program.blocks[block].calls.contains(&next) {
                self.advance(next).map_err(|error| self.program.blame(error, &[next as u32]))?
            } else if self.frames.len() > 1 {
                self.results = self.leave();
                None
            } else {
                self.finish()?
            };
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
    }

    /// Ends the trace where it has paused, and gives what the rest of it needs.
    pub fn suspend(&mut self, demand: Option<Demand>) -> State {
        let has_value = |&local: &usize| !matches!(self.locals[local], Value::None);
        let blocks = self.frames.iter().map(|frame| &self.program.blocks[frame.cursor.block]);
        let place = Place {
            frames: self.frames.iter().map(|frame| frame.cursor).collect(),
            locals: blocks.flat_map(|block| block.locals.clone()).filter(has_value).collect(),
            results: self.results.len(),
        };
        if let Some(demand) = demand {
            let task = self.next_task();
            self.record(|it, program, trace| it.suspend(program, trace, task, demand, &place));
        } else if self.recorder.is_ok() {
            self.recorder = Err(Obstacle::LongLoop);
        }
        let locals = place.locals.iter().map(|&local| std::mem::take(&mut self.locals[local]));
        State {
            values: locals.chain(self.results.drain(..)).chain(self.settled.drain(..)).collect(),
            rounds: self.frames.iter().map(|frame| frame.round).chain([self.rounds]).collect(),
            flows: self.frames.drain(..).filter_map(|frame| frame.flow).collect(),
            place: Arc::new(place),
        }
    }

    /// That of a call which waits.
    fn next_task(&self) -> Task {
        let Frame { cursor, flow, .. } = &self.frames[self.frames.len() - 1];
        match flow {
            Some(_) => Task::Resume,
            None if self.program.blocks[cursor.block].calls.contains(&cursor.next) => {
                Task::Call(cursor.next)
            }
            None => Task::Settle(self.wanted[self.settled.len()]),
        }
    }

    fn top(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    fn enter(&mut self, block: usize, arguments: impl IntoIterator<Item = Value>) {
        let entered = &self.program.blocks[block];
        for (&local, argument) in entered.inputs.iter().zip(arguments) {
            self.locals[local] = argument;
        }
        let cursor = Cursor { block, next: entered.calls.start };
        self.frames.push(Frame { cursor, flow: None, round: self.rounds });
        self.rounds += 1;
    }

    /// Ends the top frame, and gives its outputs.
    fn leave(&mut self) -> Vec<Value> {
        let block = &self.program.blocks[self.top().cursor.block];
        let output = |&output| fetch(self.program, &self.locals, output).clone();
        let outputs = block.outputs.iter().map(output).collect();
        if let Ok(recorder) = &mut self.recorder {
            recorder.leave(self.program, block);
        }
        self.locals[block.locals.clone()].fill(Value::None);
        self.frames.pop();
        outputs
    }

    /// Calls the kernel of the top frame's next call, or what remains of it.
    fn attempt(&mut self) -> Attempt<Outcome> {
        let frame = &self.frames[self.frames.len() - 1];
        let call = &self.program.calls[frame.cursor.next];
        self.trace.set_round(frame.round);
        let kernel = |cx: &mut Context| match &frame.flow {
            Some(flow) => flow.resume(cx, &self.results),
            None => {
                let inputs =
                    call.inputs.iter().map(|&input| fetch(self.program, &self.locals, input));
                call.kernel.call(cx, &inputs.collect::<SmallVec<[_; 6]>>())
            }
        };
        let (node, mut allowance) = (frame.cursor.next as u32, self.program.limits.allowance());
        let began = self.host_work.as_ref().map(|_| Instant::now());
        let charged = |cx: &mut Context| cx.charging(&mut allowance, kernel);
        let attempt = self.trace.attempt(node, call.outputs.len(), charged);
        if let (Some(work), Some(began), Attempt::Finished(_)) =
            (&mut self.host_work, began, &attempt)
        {
            let inputs = call.inputs.iter().map(|&input| fetch(self.program, &self.locals, input));
            let left = self.trace.last_call();
            let is_host_data = |x: &Tensor| {
                !x.dtype().fits_gpu_buffer()
                    && (left.has_read_data || trace::buffer_of(x).is_none())
            };
            let has_host_data = inputs.flat_map(Value::tensors).any(is_host_data);
            let least = if has_host_data && left.steps.is_empty() { 0 } else { SHAPE_ARITHMETIC };
            work.extend((allowance.spent() > least).then(|| (node, began..Instant::now())));
        }
        attempt
    }

    fn advance(&mut self, index: usize) -> Result<Option<Pause>> {
        let outcome = finished!(self.attempt());
        self.results.clear();
        let is_resumed = self.top().flow.take().is_some();
        let task = if is_resumed { Task::Resume } else { Task::Call(index) };
        let SubgraphCall { graph, arguments, is_skipped, then } = match outcome {
            Outcome::Values(values) => {
                let call = &self.program.calls[index];
                self.record(|it, program, trace| it.complete(program, trace, task, call, &values));
                return self.complete(call, values).map(|()| None);
            }
            Outcome::Call(call) => *call,
        };
        let (declared, given) = (graph.inputs, arguments.len());
        ensure!(
            declared == given,
            InvalidModel,
            "a subgraph has {declared} inputs, and is given {given}"
        );
        let flow = Arc::<dyn Flow>::from(then);
        self.top().flow = Some(flow.clone());
        if is_skipped {
            self.recorder = Err(Obstacle::EmptyLoop(index as u32));
            self.results = self.empty_stacks(graph.id, arguments)?;
            return Ok(None);
        }
        self.record(|it, program, trace| {
            it.enter(program, trace, task, (graph.id, flow), &arguments)
        });
        self.enter(graph.id, arguments);
        Ok((is_resumed && self.trace.backlog() >= MAX_BACKLOG).then_some(Pause::Full))
    }

    /// Adds to the journal, if there is one, and gives that up once it is too large.
    fn record(&mut self, add: impl FnOnce(&mut Recorder, &Program, &Trace)) {
        if let Ok(recorder) = &mut self.recorder {
            add(recorder, self.program, &self.trace);
            if recorder.is_too_large(self.program) {
                self.recorder = Err(Obstacle::LongLoop);
            }
        }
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
        self.top().cursor.next += 1;
        Ok(())
    }

    /// Settles the next output, or ends the trace.
    fn finish(&mut self) -> Result<Option<Pause>> {
        let Some(&wanted @ Wanted { position, on_device }) = self.wanted.get(self.settled.len())
        else {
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
        self.record(|it, program, trace| it.settle(program, trace, wanted, &settled));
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
