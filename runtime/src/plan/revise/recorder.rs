//! Writes the journal while a program is traced.

use std::ops::Range;

use opweave_kernels::Value;
use opweave_kernels::registry::Flow;
use opweave_kernels::trace::Trace;
use smallvec::SmallVec;

use super::journal::{Entry, Journal, Task};
use crate::plan::program::{Operand, Program};

/// It follows the tracer, with the position of a value in the journal wherever that has the value.
pub(crate) struct Recorder {
    pub(super) journal: Journal,
    locals: Vec<usize>,
    constants: Vec<Option<usize>>,
    /// The outputs of the subgraph that has just been left.
    results: SmallVec<[usize; 4]>,
}

/// The first value of every journal.
const ABSENT: usize = 0;

impl Recorder {
    /// `is_given` tells the program's inputs that come with the run from the defaults.
    pub fn new(program: &Program, inputs: &[Value], is_given: impl Fn(usize) -> bool) -> Self {
        let mut journal = Journal { values: vec![Value::None], ..Journal::default() };
        let mut locals = vec![ABSENT; program.local_count];
        for (position, (&local, input)) in program.blocks[0].inputs.iter().zip(inputs).enumerate() {
            locals[local] = journal.values.len();
            journal.values.push(input.clone());
            if is_given(position) && matches!(input, Value::Tensor(_)) {
                journal.inputs.push(locals[local]);
            }
        }
        let constants = vec![None; program.constants.len()];
        Self { journal, locals, constants, results: SmallVec::new() }
    }

    /// The call at `index` has returned `values`, at once or through its `flow`.
    pub fn complete(
        &mut self,
        program: &Program,
        trace: &Trace,
        index: usize,
        flow: Option<Box<dyn Flow>>,
        values: &[Value],
    ) {
        let call = &program.calls[index];
        let (task, inputs) = match flow {
            Some(flow) => (Task::Resume(flow), std::mem::take(&mut self.results)),
            None => (Task::Call(index), self.positions(program, &call.inputs)),
        };
        let mut positions = self.record(trace, task, inputs, values);
        for output in &call.outputs {
            let position = positions.next().unwrap_or(ABSENT);
            output.iter().for_each(|&local| self.locals[local] = position);
        }
    }

    /// The call at `index` has chosen a subgraph without inputs.
    pub fn enter(&mut self, program: &Program, trace: &Trace, index: usize) {
        let inputs = self.positions(program, &program.calls[index].inputs);
        self.record(trace, Task::Enter, inputs, &[]);
    }

    pub fn leave(&mut self, program: &Program, outputs: &[Operand]) {
        self.results = self.positions(program, outputs);
    }

    /// `output` has been settled as `value`.
    pub fn settle(
        &mut self,
        program: &Program,
        trace: &Trace,
        (output, on_device): (Operand, bool),
        value: &Value,
    ) {
        let (inputs, values) = (self.positions(program, &[output]), std::slice::from_ref(value));
        let settled = self.record(trace, Task::Settle { on_device }, inputs, values);
        self.journal.outputs.extend(settled);
    }

    /// Adds the call that `trace` attempted last, and gives the positions of its outputs.
    fn record(
        &mut self,
        trace: &Trace,
        task: Task,
        inputs: SmallVec<[usize; 4]>,
        values: &[Value],
    ) -> Range<usize> {
        let Journal { values: all, entries, .. } = &mut self.journal;
        let outputs = all.len()..all.len() + values.len();
        all.extend_from_slice(values);
        let footprint = trace.last_call().clone();
        entries.push(Entry { task, inputs, outputs: outputs.clone(), footprint });
        outputs
    }

    fn positions(&mut self, program: &Program, operands: &[Operand]) -> SmallVec<[usize; 4]> {
        let position = |operand: &Operand| match *operand {
            Operand::Absent => ABSENT,
            Operand::Local(local) => self.locals[local],
            Operand::Constant(index) => *self.constants[index].get_or_insert_with(|| {
                self.journal.values.push(program.constants[index].clone());
                self.journal.values.len() - 1
            }),
        };
        operands.iter().map(position).collect()
    }
}
