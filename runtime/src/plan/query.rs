//! What planning knows of a run.

use std::sync::Arc;

use opweave_kernels::{BufferId, HostData};
use rustc_hash::FxHashMap;

use super::interrupt::Interrupt;
use super::signature::Signature;

/// A run's request for a plan.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub signature: &'a Signature,
    /// The run's input buffers that are in host memory.
    pub host_inputs: &'a FxHashMap<BufferId, Arc<HostData>>,
    pub interrupt: &'a Interrupt,
}
