//! Writes the journal while a program is traced.

use std::ops::Range;
use std::sync::Arc;

use opweave_kernels::registry::Flow;
use opweave_kernels::trace::{Demand, Trace};
use opweave_kernels::{Tensor, Value};
use smallvec::SmallVec;

use super::journal::{Entry, Exit, Journal, Task};
use crate::plan::chain::{Place, State, computed_bytes};
use crate::plan::program::{Block, Call, Operand, Program};
use crate::plan::signature::Wanted;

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
/// Loops may add so many entries to those of the program's calls, and so much data.
const MAX_REPEATED_CALLS: usize = 1 << 13;
const MAX_HOST_BYTES: usize = 16 << 20;

impl Recorder {
    /// For a run with these inputs. One that is not `given` has its default.
    pub fn new(program: &Program, given: &[Option<Value>]) -> Self {
        let mut recorder = Self::empty(program);
        let inputs = program.blocks[0].inputs.iter().zip(given).zip(&program.defaults);
        for ((&local, given), default) in inputs {
            let position = recorder.add(std::slice::from_ref(given.as_ref().unwrap_or(default)));
            recorder.locals[local] = position.start;
            recorder.journal.inputs.extend(position.filter(|_| given.is_some()));
        }
        recorder
    }

    pub fn resuming(program: &Program, State { place, values, flows, .. }: &State) -> Self {
        let mut recorder = Self::empty(program);
        let mut positions = recorder.add(values);
        recorder.journal.inputs = positions.clone().collect();
        for (&local, position) in place.locals.iter().zip(&mut positions) {
            recorder.locals[local] = position;
        }
        recorder.results = positions.by_ref().take(place.results).collect();
        recorder.journal.outputs = positions.collect();
        recorder.journal.flows.clone_from(flows);
        recorder.journal.open_flows = (0..flows.len()).collect();
        recorder
    }

    fn empty(program: &Program) -> Self {
        Self {
            journal: Journal { values: vec![Value::None], ..Journal::default() },
            locals: vec![ABSENT; program.local_count],
            constants: vec![None; program.constants.len()],
            results: SmallVec::new(),
        }
    }

    pub fn is_too_large(&self, program: &Program) -> bool {
        let Journal { entries, flows, host_bytes, .. } = &self.journal;
        let is_large = entries.len() > program.calls.len() + MAX_REPEATED_CALLS
            || *host_bytes > MAX_HOST_BYTES;
        is_large && !flows.is_empty()
    }

    /// `task` has returned the `values` of `call`.
    pub fn complete(
        &mut self,
        program: &Program,
        trace: &Trace,
        task: Task,
        call: &Call,
        values: &[Value],
    ) {
        let mut positions = self.record(program, trace, task, Exit::Returns, values);
        for output in &call.outputs {
            let position = positions.next().unwrap_or(ABSENT);
            output.iter().for_each(|&local| self.locals[local] = position);
        }
    }

    /// `task` calls a block, whose results go to a flow.
    pub fn enter(
        &mut self,
        program: &Program,
        trace: &Trace,
        task: Task,
        (block, then): (usize, Arc<dyn Flow>),
        arguments: &[Value],
    ) {
        let flow = self.journal.flows.len();
        self.journal.flows.push(then);
        let positions = self.record(program, trace, task, Exit::Enters { block, flow }, arguments);
        self.journal.open_flows.push(flow);
        for (&local, position) in program.blocks[block].inputs.iter().zip(positions) {
            self.locals[local] = position;
        }
    }

    pub fn leave(&mut self, program: &Program, block: &Block) {
        self.results = self.positions(program, &block.outputs);
    }

    /// The output that is `wanted` has been settled as `value`.
    pub fn settle(&mut self, program: &Program, trace: &Trace, wanted: Wanted, value: &Value) {
        let values = std::slice::from_ref(value);
        let settled = self.record(program, trace, Task::Settle(wanted), Exit::Returns, values);
        self.journal.outputs.extend(settled);
    }

    /// `task` waits at `place`, which ends the journal.
    pub fn suspend(
        &mut self,
        program: &Program,
        trace: &Trace,
        task: Task,
        demand: Demand,
        place: &Place,
    ) {
        let locals = place.locals.iter().map(|&local| self.locals[local]);
        self.journal.outputs.splice(..0, locals.chain(self.results.iter().copied()));
        let open_flows = self.journal.open_flows.clone();
        self.record(program, trace, task, Exit::Waits(demand), &[]);
        self.journal.open_flows = open_flows;
    }

    /// Adds the call that `trace` attempted last, and gives the positions of its outputs.
    fn record(
        &mut self,
        program: &Program,
        trace: &Trace,
        task: Task,
        exit: Exit,
        values: &[Value],
    ) -> Range<usize> {
        let (flow, inputs) = match task {
            Task::Call(call) => (None, self.positions(program, &program.calls[call].inputs)),
            Task::Resume => (self.journal.open_flows.pop(), std::mem::take(&mut self.results)),
            Task::Settle(Wanted { position, .. }) => {
                (None, self.positions(program, &[program.blocks[0].outputs[position]]))
            }
        };
        let (outputs, footprint) = (self.add(values), trace.last_call().clone());
        let entry = Entry { task, flow, inputs, outputs: outputs.clone(), exit, footprint };
        self.journal.entries.push(entry);
        outputs
    }

    fn add(&mut self, values: &[Value]) -> Range<usize> {
        let Journal { values: all, host_bytes, .. } = &mut self.journal;
        *host_bytes += values.iter().flat_map(Value::tensors).map(weight).sum::<usize>();
        all.extend_from_slice(values);
        all.len() - values.len()..all.len()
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

/// The view counts too, since a loop may make a longer sequence in every round.
fn weight(tensor: &Tensor) -> usize {
    size_of::<Tensor>() + computed_bytes(tensor)
}
