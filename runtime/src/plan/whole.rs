//! The plan of a whole run.

use std::sync::Arc;

use opweave_kernels::{BufferId, DataType, HostData};

use super::output::Output;
use super::query::Query;
use super::segment::Segment;

/// The last segment of a run, which most often is the only one, and what it leaves.
pub(crate) struct Plan {
    pub segment: Segment,
    pub outputs: Vec<Output>,
    pub(super) assumptions: Assumptions,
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
            query.host_inputs.get(input).is_some_and(|now| now.bytes() == assumed.bytes())
        })
    }
}
