//! The plan of a run, up to its end or its next readback.

use std::sync::Arc;

use opweave_kernels::{BufferId, DataType, HostData, Tensor};

use super::chain::{Handover, has_same_data};
use super::output::Output;
use super::query::Query;
use super::segment::Segment;

/// A segment, which most often is the only one of its run, and what it leaves.
pub(crate) struct Plan {
    pub segment: Segment,
    pub ending: Ending,
    pub(super) assumptions: Assumptions,
}

pub(crate) enum Ending {
    Outputs(Vec<Output>),
    Handover(Handover),
}

impl Plan {
    /// About how much host memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let left = match &self.ending {
            Ending::Outputs(outputs) => outputs.iter().map(Output::host_bytes).sum(),
            Ending::Handover(Handover { checkpoint, live, .. }) => {
                checkpoint.host_bytes + live.len() * size_of::<Tensor>()
            }
        };
        self.segment.host_bytes() + left
    }
}

/// The inputs whose values kernels have read. A plan holds only for those values.
#[derive(Clone, Default)]
pub(super) struct Assumptions(Vec<(BufferId, Arc<HostData>)>);

impl Assumptions {
    /// A larger input is not worth comparing and keeping.
    const MAX_BYTES: usize = 4 << 10;

    /// Assumes the value of an input, if a plan may rest on it, and gives it back.
    pub fn add(&mut self, input: BufferId, data: &HostData) -> Option<Arc<HostData>> {
        if data.dtype() == DataType::String || data.bytes().len() > Self::MAX_BYTES {
            return None;
        }
        // A copy, since the caller may reuse the memory that the input borrows.
        let copy = Arc::new(data.unshared());
        self.0.push((input, copy.clone()));
        Some(copy)
    }

    pub fn hold_for(&self, query: Query) -> bool {
        self.0.iter().all(|(input, assumed)| {
            query.host_inputs.get(input).is_some_and(|now| has_same_data(now, assumed))
        })
    }

    /// Assumes what the same inputs hold in `query`, if a plan may rest on that.
    pub fn renewed(&self, query: Query) -> Option<Self> {
        let mut renewed = Self::default();
        for (input, _) in &self.0 {
            renewed.add(*input, query.host_inputs.get(input)?)?;
        }
        Some(renewed)
    }

    pub fn values(&self) -> &[(BufferId, Arc<HostData>)] {
        &self.0
    }
}
