//! What planning knows of a run.

use std::sync::Arc;

use opweave_kernels::{BufferId, HostData};
use rustc_hash::FxHashMap;

use super::chain::Resumption;
use super::interrupt::Interrupt;
use super::signature::Signature;

/// A run's request for a plan.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub signature: &'a Signature,
    /// The run's input buffers that are in host memory.
    pub host_inputs: &'a FxHashMap<BufferId, Arc<HostData>>,
    /// Where the last plan of the run has left off, unless this is the first.
    pub resumption: Option<&'a Resumption>,
    pub interrupt: &'a Interrupt,
}

impl Query<'_> {
    /// The number of the first buffer that is no input of the run.
    pub(super) fn first_carried(&self) -> BufferId {
        BufferId::input(self.signature.tensors.len())
    }
}
