//! Scan.

use std::sync::Arc;

use super::body::{Collected, tensors};
use crate::primitives::concat;
use crate::record::prelude::*;
use crate::record::{Carry, Flow, Outcome, Subgraph, SubgraphCall, Value};

#[kernel(domain = "ai.onnx", since = 9)]
fn scan(
    _: &mut Context,
    inputs: &[Tensor],
    #[attr] body: Subgraph,
    #[attr] num_scan_inputs: usize,
    #[attr(default = &[])] scan_input_axes: &[i64],
    #[attr(default = &[])] scan_input_directions: &[i64],
    #[attr(default = &[])] scan_output_axes: &[i64],
    #[attr(default = &[])] scan_output_directions: &[i64],
) -> Result<Outcome> {
    let (initial, scanned) = split_inputs(inputs, num_scan_inputs, body)?;
    let walks = Walk::list(scanned.len(), scan_input_axes, scan_input_directions)?;
    let scanned = scanned.iter().zip(walks).map(|(input, walk)| walk.read(input));
    let outputs =
        Walk::list(body.outputs - initial.len(), scan_output_axes, scan_output_directions)?;
    Scanner { body, initial: initial.to_vec(), scanned: scanned.collect::<Result<_>>()?, outputs }
        .start()
}

#[kernel(domain = "ai.onnx", op = "Scan", since = 8, note = "the first axis is a batch")]
fn scan_8(
    _: &mut Context,
    sequence_lens: Option<Host<Vec<i64>>>,
    inputs: &[Tensor],
    #[attr] body: Subgraph,
    #[attr] num_scan_inputs: usize,
    #[attr(default = &[])] directions: &[i64],
) -> Result<Outcome> {
    let (initial, scanned) = split_inputs(inputs, num_scan_inputs, body)?;
    let [size, longest, ..] = scanned[0].shape()[..] else {
        bail!("expected [batch, sequence, ...], found {:?}", scanned[0])
    };
    let agree = initial.iter().all(|state| state.shape().starts_with(&[size]))
        && scanned.iter().all(|input| input.shape().starts_with(&[size, longest]));
    ensure!(agree, "the batch sizes or the lengths of {inputs:?} differ");
    let lengths = sequence_lens.map(|lengths| lengths.0);
    if let Some(lengths) = &lengths {
        let fit = lengths.iter().all(|length| (0..=longest as i64).contains(length));
        ensure!(fit && lengths.len() == size, "{lengths:?} are no lengths of {:?}", scanned[0]);
    }
    let walks = Walk::list(scanned.len(), &[], directions)?;
    let (initial, scanned) = (initial.to_vec(), scanned.to_vec());
    let batch = Arc::new(Batch { body, initial, scanned, walks, size, longest, lengths });
    Progress { batch, position: 0, collected: Collected::new(body.outputs) }.start()
}

/// The initial states, and the inputs to scan, of which there is at least one.
fn split_inputs(inputs: &[Tensor], count: usize, body: Subgraph) -> Result<(&[Tensor], &[Tensor])> {
    let total = inputs.len();
    ensure!((1..=total).contains(&count), InvalidModel, "cannot scan {count} of {total} inputs");
    let (states, outputs) = (total - count, body.outputs);
    ensure!(states <= outputs, InvalidModel, "the body has {outputs} outputs for {states} states");
    Ok(inputs.split_at(states))
}

/// How the iterations lie in an input or an output.
#[derive(Clone, Copy)]
struct Walk {
    axis: i64,
    is_reversed: bool,
}

impl Walk {
    fn list(count: usize, axes: &[i64], directions: &[i64]) -> Result<Vec<Self>> {
        for list in [axes, directions] {
            let fits = list.is_empty() || list.len() == count;
            ensure!(fits, InvalidModel, "expected {count} axes or directions, found {list:?}");
        }
        let walk = |at| Self {
            axis: axes.get(at).copied().unwrap_or(0),
            is_reversed: directions.get(at).is_some_and(|&direction| direction != 0),
        };
        Ok((0..count).map(walk).collect())
    }

    /// The view of `input` whose first axis counts the iterations.
    fn read(self, input: &Tensor) -> Result<Tensor> {
        self.ordered(input.move_axis(self.axis, 0)?)
    }

    /// The inverse of [`read`](Self::read).
    fn write(self, stack: Tensor) -> Result<Tensor> {
        self.ordered(stack)?.move_axis(0, self.axis)
    }

    fn ordered(self, stack: Tensor) -> Result<Tensor> {
        if self.is_reversed { stack.flipped(0) } else { Ok(stack) }
    }
}

/// What stays the same throughout a scan.
struct Scanner {
    body: Subgraph,
    initial: Vec<Tensor>,
    /// The first axis of each counts the iterations.
    scanned: Vec<Tensor>,
    outputs: Vec<Walk>,
}

impl Scanner {
    fn start(self) -> Result<Outcome> {
        let length = self.length();
        let agree = self.scanned.iter().all(|input| input.shape()[0] == length);
        ensure!(agree, "the lengths of the scanned inputs {:?} differ", self.scanned);
        let initial: Vec<_> = self.initial.iter().cloned().map(Value::from).collect();
        let (body, arguments) = (self.body, self.arguments(&initial, 0)?);
        let collected = Collected::new(self.outputs.len());
        let first = Iteration { scanner: Arc::new(self), number: 0, collected };
        Ok(if length == 0 { body.skip(arguments, first) } else { body.call(arguments, first) })
    }

    fn length(&self) -> usize {
        self.scanned[0].shape()[0]
    }

    fn arguments(&self, states: &[Value], number: usize) -> Result<Vec<Value>> {
        let items = self.scanned.iter().map(|input| item(input, number).map(Value::from));
        states.iter().cloned().map(Ok).chain(items).collect()
    }

    fn finish(&self, states: Vec<Tensor>, stacks: Vec<Tensor>) -> Result<Outcome> {
        let outputs = self.outputs.iter().zip(stacks).map(|(walk, stack)| walk.write(stack));
        let values =
            states.into_iter().map(Ok).chain(outputs).map(|output| output.map(Value::from));
        values.collect::<Result<_>>().map(Outcome::Values)
    }
}

/// The item at `index` along the first axis. If there is none, zeros stand in for it.
fn item(stack: &Tensor, index: usize) -> Result<Tensor> {
    match stack.shape()[..] {
        [0, ref shape @ ..] => Tensor::full(shape, stack.dtype(), 0),
        _ => stack.pick(0, index),
    }
}

struct Iteration {
    scanner: Arc<Scanner>,
    number: usize,
    collected: Collected,
}

impl Flow for Iteration {
    fn resume(&self, cx: &mut Context, results: &[Value]) -> Result<Outcome> {
        let scanner = &self.scanner;
        let (states, items) = results.split_at(scanner.initial.len());
        if scanner.length() == 0 {
            return scanner.finish(scanner.initial.clone(), tensors(cx, items)?);
        }
        let (number, collected) = (self.number + 1, self.collected.with(cx, items)?);
        if number == scanner.length() {
            return scanner.finish(tensors(cx, states)?, collected.joined(cx)?);
        }
        let next = Self { scanner: scanner.clone(), number, collected };
        Ok(scanner.body.call(scanner.arguments(states, number)?, next))
    }

    fn carried(&self, carry: &mut Carry) -> Box<dyn Flow> {
        let Scanner { body, ref initial, ref scanned, ref outputs } = *self.scanner;
        let [initial, scanned] = [initial, scanned].map(|it| it.iter().map(&mut *carry).collect());
        let scanner = Arc::new(Scanner { body, initial, scanned, outputs: outputs.clone() });
        Box::new(Self { scanner, number: self.number, collected: self.collected.carried(carry) })
    }
}

/// The sequences of opset 8, which are scanned one after another.
#[derive(Clone)]
struct Batch {
    body: Subgraph,
    initial: Vec<Tensor>,
    scanned: Vec<Tensor>,
    walks: Vec<Walk>,
    size: usize,
    longest: usize,
    lengths: Option<Vec<i64>>,
}

impl Batch {
    /// An empty batch is scanned as one empty sequence, for the shapes of the outputs.
    fn length(&self, position: usize) -> usize {
        match &self.lengths {
            _ if self.size == 0 => 0,
            Some(lengths) => lengths[position] as usize,
            None => self.longest,
        }
    }

    fn scanner(&self, position: usize) -> Result<Scanner> {
        let initial = self.initial.iter().map(|state| item(state, position));
        let scanned = self.scanned.iter().zip(&self.walks).map(|(input, walk)| {
            walk.read(&item(input, position)?.narrow(0, 0, self.length(position))?)
        });
        Ok(Scanner {
            body: self.body,
            initial: initial.collect::<Result<_>>()?,
            scanned: scanned.collect::<Result<_>>()?,
            outputs: Walk::list(self.body.outputs - self.initial.len(), &[], &[])?,
        })
    }

    /// The outputs of one sequence, with zeros after its end.
    fn padded(&self, cx: &mut Context, outputs: &[Value]) -> Result<Vec<Value>> {
        let mut outputs = tensors(cx, outputs)?;
        for stack in &mut outputs[self.initial.len()..] {
            let rest = stack.shape().with(0, self.longest - stack.shape()[0]);
            *stack = concat(cx, &[stack.clone(), Tensor::full(&rest, stack.dtype(), 0)?], 0)?;
        }
        Ok(outputs.into_iter().map(Value::from).collect())
    }
}

/// How much of a batch is done.
#[derive(Clone)]
struct Progress {
    batch: Arc<Batch>,
    position: usize,
    collected: Collected,
}

impl Progress {
    fn start(self) -> Result<Outcome> {
        Ok(match self.batch.scanner(self.position)?.start()? {
            Outcome::Call(call) => self.around(*call),
            done => done,
        })
    }

    /// Has the scan of one sequence return to the batch.
    fn around(self, call: SubgraphCall) -> Outcome {
        let then = Box::new(InBatch { progress: self, sequence: call.then });
        Outcome::Call(Box::new(SubgraphCall { then, ..call }))
    }
}

struct InBatch {
    progress: Progress,
    sequence: Box<dyn Flow>,
}

impl Flow for InBatch {
    fn resume(&self, cx: &mut Context, results: &[Value]) -> Result<Outcome> {
        let Progress { batch, position, collected } = &self.progress;
        let outputs = match self.sequence.resume(cx, results)? {
            Outcome::Call(call) => return Ok(self.progress.clone().around(*call)),
            Outcome::Values(outputs) => batch.padded(cx, &outputs)?,
        };
        let (position, collected) = (position + 1, collected.with(cx, &outputs)?);
        if position < batch.size {
            return Progress { batch: batch.clone(), position, collected }.start();
        }
        let whole = |stack: &Tensor| stack.narrow(0, 0, batch.size).map(Value::from);
        collected.joined(cx)?.iter().map(whole).collect::<Result<_>>().map(Outcome::Values)
    }

    fn carried(&self, carry: &mut Carry) -> Box<dyn Flow> {
        let Progress { ref batch, position, ref collected } = self.progress;
        let [initial, scanned] =
            [&batch.initial, &batch.scanned].map(|it| it.iter().map(&mut *carry).collect());
        let batch = Arc::new(Batch { initial, scanned, ..Batch::clone(batch) });
        let progress = Progress { batch, position, collected: collected.carried(carry) };
        Box::new(Self { progress, sequence: self.sequence.carried(carry) })
    }
}
