//! Which call of a trace took and made which values, and how to make each call again.

use std::ops::Range;

use opweave_kernels::registry::{Flow, Outcome};
use opweave_kernels::trace::{Footprint, Launch, Snapshot};
use opweave_kernels::{Context, Result, Value};
use smallvec::{SmallVec, smallvec};

use crate::plan::output::settle;
use crate::plan::program::Program;

/// The calls of one trace, in order. A value is known by its position.
#[derive(Default)]
pub(super) struct Journal {
    pub values: Vec<Value>,
    pub entries: Vec<Entry>,
    /// The tensors that the run is given, in order.
    pub inputs: Vec<usize>,
    /// Its settled outputs.
    pub outputs: Vec<usize>,
}

pub(super) struct Entry {
    pub task: Task,
    pub inputs: SmallVec<[usize; 4]>,
    pub outputs: Range<usize>,
    pub footprint: Footprint,
}

/// What an entry did.
pub(super) enum Task {
    /// The program's call at this position.
    Call(usize),
    /// A call that chose a branch.
    Enter,
    /// The rest of that call.
    Resume(Box<dyn Flow>),
    Settle {
        on_device: bool,
    },
}

/// A whole trace: its calls, what they recorded, and what that was compiled to.
pub(super) struct Transcript {
    pub journal: Journal,
    pub snapshot: Snapshot,
    pub launches: Vec<Launch>,
}

impl Task {
    /// Does it again. `None` if it does not come to an end by itself, but enters a subgraph.
    pub fn repeat(
        &self,
        program: &Program,
        cx: &mut Context,
        inputs: &[&Value],
    ) -> Result<Option<SmallVec<[Value; 1]>>> {
        let limits = &program.limits;
        let outcome = cx.charging(&mut limits.allowance(), |cx| match self {
            Self::Call(call) => program.calls[*call].kernel.call(cx, inputs).map(Some),
            Self::Enter => Ok(None),
            Self::Resume(flow) => {
                flow.resume(cx, &inputs.iter().copied().cloned().collect::<Vec<_>>()).map(Some)
            }
            Self::Settle { on_device } => {
                let value = settle(cx, inputs[0], *on_device, limits)?;
                Ok(Some(Outcome::Values(smallvec![value])))
            }
        });
        let Some(Outcome::Values(values)) = outcome? else { return Ok(None) };
        values.iter().flat_map(Value::tensors).try_for_each(|x| limits.check_rank(x.shape()))?;
        Ok(Some(values))
    }

    /// Tasks of one kind compute the same function. One without is like no other.
    pub fn kind(&self, program: &Program) -> Option<u32> {
        match *self {
            Self::Call(call) => Some(program.calls[call].kind),
            Self::Settle { on_device } => Some(program.calls.len() as u32 + u32::from(on_device)),
            Self::Enter | Self::Resume(_) => None,
        }
    }
}
