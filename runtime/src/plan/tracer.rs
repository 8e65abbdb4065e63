//! Calls a program's kernels in order, and pauses when one needs a value from the GPU.

use opweave_kernels::registry::{Flow, Next, Outcome};
use opweave_kernels::trace::{self, Attempt, Demand, Dense, Trace};
use opweave_kernels::{BufferId, Context, Result, Shape, Value, ensure};
use smallvec::SmallVec;

use super::program::{Call, Operand, Program};

/// An output whose tensors have storage of their own.
#[derive(Clone)]
pub(super) enum Finished {
    Tensor(Shape, Dense),
    Sequence(Vec<(Shape, Dense)>),
    None,
}

/// Why tracing stopped.
pub(super) enum Pause {
    /// Answer the demand through the trace, and resume.
    Needs(Demand),
    Done(Vec<Finished>),
}

/// A block that is being traced.
struct Frame {
    block: usize,
    /// The call to make next.
    next: usize,
    /// That call's control flow once it has begun, with the results of its last subgraph.
    flow: Option<(Box<dyn Flow>, Option<Vec<Value>>)>,
}

pub(super) struct Tracer<'a> {
    program: &'a Program,
    pub trace: Trace,
    locals: Vec<Value>,
    frames: Vec<Frame>,
    /// The positions of the outputs to compute.
    wanted: Vec<usize>,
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
    pub fn new(program: &'a Program, trace: Trace, inputs: Vec<Value>, wanted: Vec<usize>) -> Self {
        let locals = vec![Value::None; program.local_count];
        let mut tracer = Self { program, trace, locals, frames: Vec::new(), wanted };
        tracer.enter(0, inputs);
        tracer
    }

    pub fn resume(&mut self) -> Result<Pause> {
        loop {
            let Frame { block, next, ref flow } = *self.top();
            let is_flowing = flow.is_some();
            let pause = if self.program.blocks[block].calls.contains(&next) {
                let call = &self.program.calls[next];
                let pause =
                    if is_flowing { self.advance(next, call) } else { self.call(next, call) };
                pause.map_err(|error| error.within(&call.label))?
            } else if self.frames.len() > 1 {
                self.leave(block);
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
        let results = flows.clone().flat_map(|(_, results)| results.iter().flatten());
        let tensors = self.locals.iter().chain(results).flat_map(Value::tensors);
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
        self.frames.push(Frame { block, next: entered.calls.start, flow: None });
    }

    fn leave(&mut self, block: usize) {
        let outputs = self.program.blocks[block].outputs.iter();
        let values =
            outputs.map(|&output| fetch(self.program, &self.locals, output).clone()).collect();
        self.frames.pop();
        if let Some((_, results)) = &mut self.top().flow {
            *results = Some(values);
        }
    }

    fn call(&mut self, index: usize, call: &Call) -> Result<Option<Pause>> {
        let inputs: SmallVec<[&Value; 6]> =
            call.inputs.iter().map(|&input| fetch(self.program, &self.locals, input)).collect();
        let attempt = self
            .trace
            .attempt(index as u32, call.outputs.len(), |cx| call.kernel.call(cx, &inputs));
        drop(inputs);
        match finished!(attempt) {
            Outcome::Values(values) => self.complete(call, values)?,
            Outcome::Flow(flow) => self.top().flow = Some((flow, None)),
        }
        Ok(None)
    }

    fn advance(&mut self, index: usize, call: &Call) -> Result<Option<Pause>> {
        let Some(Frame { flow: Some((flow, results)), .. }) = self.frames.last_mut() else {
            return Ok(None);
        };
        let advance = |cx: &mut Context| flow.advance(cx, results.as_deref());
        let next = finished!(self.trace.attempt(index as u32, call.outputs.len(), advance));
        *results = None;
        match next {
            Next::Call(graph, arguments) => {
                let (declared, given) = (graph.inputs, arguments.len());
                ensure!(
                    declared == given,
                    InvalidModel,
                    "a subgraph has {declared} inputs, and is given {given}"
                );
                self.enter(graph.id, arguments);
            }
            Next::Done(values) => self.complete(call, values)?,
        }
        Ok(None)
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
            self.locals[local] = value.unwrap_or_default();
        }
        call.last_uses.iter().for_each(|&local| self.locals[local] = Value::None);
        let frame = self.top();
        frame.flow = None;
        frame.next += 1;
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<Pause>> {
        let outputs = &self.program.blocks[0].outputs;
        let values = self
            .wanted
            .iter()
            .map(|&position| fetch(self.program, &self.locals, outputs[position]));
        let finish_all = |cx: &mut Context| values.map(|value| finish(cx, value)).collect();
        // Copying an output into order is no node's work.
        let no_node = self.program.calls.len() as u32;
        Ok(Some(Pause::Done(finished!(self.trace.attempt(no_node, 0, finish_all)))))
    }
}

fn fetch<'a>(program: &'a Program, locals: &'a [Value], operand: Operand) -> &'a Value {
    match operand {
        Operand::Absent => &Value::None,
        Operand::Constant(constant) => &program.constants[constant],
        Operand::Local(local) => &locals[local],
    }
}

fn finish(cx: &mut Context, value: &Value) -> Result<Finished> {
    Ok(match value {
        Value::None => Finished::None,
        Value::Tensor(tensor) => {
            Finished::Tensor(tensor.shape().clone(), trace::densify(cx, tensor)?)
        }
        Value::Sequence(tensors) => {
            let dense = tensors
                .iter()
                .map(|tensor| Ok((tensor.shape().clone(), trace::densify(cx, tensor)?)));
            Finished::Sequence(dense.collect::<Result<_>>()?)
        }
    })
}

impl Finished {
    /// The buffers that its tensors are in.
    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        let (single, many) = match self {
            Self::Tensor(_, dense) => (Some(dense), &[][..]),
            Self::Sequence(items) => (None, &items[..]),
            Self::None => (None, &[][..]),
        };
        single.into_iter().chain(many.iter().map(|(_, dense)| dense)).filter_map(
            |dense| match dense {
                Dense::Device(buffer, _) => Some(*buffer),
                Dense::Host(_) => None,
            },
        )
    }
}
