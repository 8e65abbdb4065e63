//! Keeps the journal of a trace, and what it takes to repeat each call in it.

use opweave_kernels::registry::{Flow, Outcome};
use opweave_kernels::trace::{Journal, Note, Trace};
use opweave_kernels::{Context, Value};
use smallvec::{SmallVec, smallvec};

use super::output::settle;
use super::program::{Operand, Program};

/// What an entry of the journal did.
pub(super) enum Task {
    /// The call at this position.
    Call(usize),
    /// A call that chose a branch.
    Enter,
    /// The rest of that call.
    Resume(Box<dyn Flow>),
    Settle {
        on_device: bool,
    },
}

impl Task {
    /// `None` for anything but the plain success that it had. A whole trace tells more.
    pub fn repeat(
        &self,
        program: &Program,
        cx: &mut Context,
        inputs: &[&Value],
    ) -> Option<SmallVec<[Value; 1]>> {
        let limits = &program.limits;
        let outcome = cx.charging(&mut limits.allowance(), |cx| match self {
            Self::Call(call) => program.calls[*call].kernel.call(cx, inputs).ok(),
            Self::Enter => None,
            Self::Resume(flow) => {
                flow.resume(cx, &inputs.iter().copied().cloned().collect::<Vec<_>>()).ok()
            }
            Self::Settle { on_device } => {
                let value = settle(cx, inputs.first()?, *on_device, limits).ok()?;
                Some(Outcome::Values(smallvec![value]))
            }
        });
        let Outcome::Values(values) = outcome? else { return None };
        let mut tensors = values.iter().flat_map(Value::tensors);
        tensors.all(|x| limits.check_rank(x.shape()).is_ok()).then_some(values)
    }

    fn kind(&self, program: &Program) -> Option<u32> {
        match *self {
            Self::Call(call) => Some(program.calls[call].kind),
            Self::Settle { on_device } => Some(program.calls.len() as u32 + u32::from(on_device)),
            Self::Enter | Self::Resume(_) => None,
        }
    }
}

pub(super) struct Recorder {
    pub journal: Journal,
    /// One for each entry of the journal.
    pub tasks: Vec<Task>,
    /// The settled outputs.
    pub outputs: Vec<Note>,
    locals: Vec<Note>,
    constants: Vec<Option<Note>>,
    absent: Note,
    /// The outputs of the subgraph that has just been left.
    results: SmallVec<[Note; 4]>,
}

impl Recorder {
    /// `is_given` tells the program's inputs that come with the run from the defaults.
    pub fn new(program: &Program, inputs: &[Value], is_given: impl Fn(usize) -> bool) -> Self {
        let mut journal = Journal::default();
        let absent = journal.constant(&Value::None);
        let mut locals = vec![absent; program.local_count];
        for (position, (&local, input)) in program.blocks[0].inputs.iter().zip(inputs).enumerate() {
            let is_tensor = is_given(position) && matches!(input, Value::Tensor(_));
            locals[local] = if is_tensor { journal.input(input) } else { journal.constant(input) };
        }
        let (tasks, outputs, results) = Default::default();
        let constants = vec![None; program.constants.len()];
        Self { journal, tasks, outputs, locals, constants, absent, results }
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
            None => (Task::Call(index), self.notes(program, &call.inputs)),
        };
        let mut notes = self.record(program, trace, task, inputs, values);
        for output in &call.outputs {
            let note = notes.next().unwrap_or(self.absent);
            output.iter().for_each(|&local| self.locals[local] = note);
        }
    }

    /// The call at `index` has chosen a subgraph without inputs.
    pub fn enter(&mut self, program: &Program, trace: &Trace, index: usize) {
        let inputs = self.notes(program, &program.calls[index].inputs);
        _ = self.record(program, trace, Task::Enter, inputs, &[]);
    }

    pub fn leave(&mut self, program: &Program, outputs: &[Operand]) {
        self.results = self.notes(program, outputs);
    }

    /// `output` has been settled as `value`.
    pub fn settle(
        &mut self,
        program: &Program,
        trace: &Trace,
        (output, on_device): (Operand, bool),
        value: &Value,
    ) {
        let (inputs, values) = (self.notes(program, &[output]), std::slice::from_ref(value));
        let notes = self.record(program, trace, Task::Settle { on_device }, inputs, values);
        self.outputs.extend(notes);
    }

    fn record(
        &mut self,
        program: &Program,
        trace: &Trace,
        task: Task,
        inputs: SmallVec<[Note; 4]>,
        values: &[Value],
    ) -> impl Iterator<Item = Note> + use<> {
        let kind = task.kind(program);
        self.tasks.push(task);
        self.journal.call(trace, kind, inputs, values)
    }

    fn notes(&mut self, program: &Program, operands: &[Operand]) -> SmallVec<[Note; 4]> {
        let note = |operand: &Operand| match *operand {
            Operand::Absent => self.absent,
            Operand::Local(local) => self.locals[local],
            Operand::Constant(index) => *self.constants[index]
                .get_or_insert_with(|| self.journal.constant(&program.constants[index])),
        };
        operands.iter().map(note).collect()
    }
}
