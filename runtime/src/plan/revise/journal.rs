//! Which call of a trace took and made which values, and how to make each call again.

use std::ops::Range;
use std::sync::Arc;

use opweave_kernels::Value;
use opweave_kernels::registry::Flow;
use opweave_kernels::trace::{Demand, Footprint, Launch, Snapshot};
use smallvec::SmallVec;

use crate::plan::program::Program;
use crate::plan::signature::Wanted;

/// The calls of one trace, in order. A value, or a flow, is known by its position.
#[derive(Default)]
pub(super) struct Journal {
    pub values: Vec<Value>,
    /// Those of the checkpoint that it starts from come first.
    pub flows: Vec<Arc<dyn Flow>>,
    pub entries: Vec<Entry>,
    /// The values that the run is given, or those of the checkpoint.
    pub inputs: Vec<usize>,
    /// The run's settled outputs, or the values that it hands over.
    pub outputs: Vec<usize>,
    /// The flows of the subgraphs that it is in at its end, the outermost first.
    pub open_flows: Vec<usize>,
    /// What its values keep alive on the host.
    pub host_bytes: usize,
}

pub(super) struct Entry {
    pub task: Task,
    /// The one that it resumes.
    pub flow: Option<usize>,
    pub inputs: SmallVec<[usize; 4]>,
    pub outputs: Range<usize>,
    pub exit: Exit,
    pub footprint: Footprint,
}

/// What an entry did.
#[derive(Clone, Copy)]
pub(crate) enum Task {
    /// The program's call at this position.
    Call(usize),
    /// The rest of a call, with the results of its subgraph.
    Resume,
    Settle(Wanted),
}

/// How an entry ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exit {
    Returns,
    /// Its outputs are the arguments of this block.
    Enters {
        block: usize,
        flow: usize,
    },
    Waits(Demand),
}

/// A whole trace: its calls, what they recorded, and what that was compiled to.
pub(super) struct Transcript {
    pub journal: Journal,
    pub snapshot: Snapshot,
    pub launches: Vec<Launch>,
}

impl Entry {
    /// Entries of one kind compute the same function. One without is like no other.
    pub fn kind(&self, program: &Program) -> Option<u32> {
        match self.task {
            _ if self.exit != Exit::Returns || self.depends_on_round(program) => None,
            Task::Call(call) => Some(program.calls[call].kind),
            Task::Settle(wanted) => Some(program.calls.len() as u32 + u32::from(wanted.on_device)),
            Task::Resume => None,
        }
    }

    /// A random operator draws other numbers in each round of a loop.
    pub fn depends_on_round(&self, program: &Program) -> bool {
        matches!(self.task, Task::Call(call) if !program.calls[call].is_pure)
    }
}
