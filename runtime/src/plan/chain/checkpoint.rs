//! All that the rest of a trace depends on, apart from the values that were read back.

use std::sync::Arc;

use opweave_kernels::Value;
use opweave_kernels::registry::Flow;
use opweave_kernels::trace::BufferSpec;

use super::values::{can_replace, is_same};

/// A trace that has paused. Its buffers are the run's inputs, and then those that it carries.
pub(crate) struct Checkpoint {
    pub state: State,
    pub carried: Vec<BufferSpec>,
    /// Of the data within that the host has computed.
    pub host_bytes: usize,
}

/// What a tracer has.
pub(crate) struct State {
    pub place: Arc<Place>,
    /// That of each frame, and then how many there have been.
    pub rounds: Vec<u64>,
    /// The place's locals, the results of a subgraph, and the outputs that have been settled.
    pub values: Vec<Value>,
    /// Of the calls that have entered a subgraph, the outermost first.
    pub flows: Vec<Arc<dyn Flow>>,
}

/// Where in its program a trace is.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// One for each block that has been entered.
    pub frames: Vec<Cursor>,
    /// Those that have a value.
    pub locals: Vec<usize>,
    /// How many outputs the subgraph has that was just left.
    pub results: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cursor {
    pub block: usize,
    /// The call to make next.
    pub next: usize,
}

impl Checkpoint {
    /// Whether a plan that starts from `other` may be revised to start from this.
    pub fn is_near(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.state, &other.state);
        let kind = |buffer: &BufferSpec| (buffer.dtype, buffer.appending);
        own.place == theirs.place
            && (own.values.len(), own.flows.len()) == (theirs.values.len(), theirs.flows.len())
            && self.carried.iter().map(kind).eq(other.carried.iter().map(kind))
            && own.values.iter().zip(&theirs.values).all(|(new, old)| can_replace(new, old))
    }
}

/// Flows cannot be compared, so a checkpoint that has any equals only itself.
impl PartialEq for Checkpoint {
    fn eq(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.state, &other.state);
        std::ptr::eq(self, other)
            || (own.flows.is_empty()
                && self.is_near(other)
                && (&own.rounds, &self.carried) == (&theirs.rounds, &other.carried)
                && own.values.iter().zip(&theirs.values).all(|(a, b)| is_same(a, b)))
    }
}
