//! The record of one run's kernels.

use std::sync::Arc;

use super::footprint::Footprint;
use super::input::Input;
use crate::compile::{Extent, Fuser, Launch, forward};
use crate::host::{HostData, Threads};
use crate::ir::{BufferId, BufferSpec, Check, Step};
use crate::primitives;
use crate::record::{Context, Tensor};
use crate::types::{Capabilities, Result};

/// The record of one run's kernels.
pub struct Trace {
    pub(crate) cx: Context,
    /// Without, every step stays apart.
    pub(super) fuses: bool,
    last_call: Footprint,
}

/// How a call of a kernel ended.
pub enum Attempt<T> {
    /// It returned.
    Finished(Result<T>),
    /// It needs the values of this buffer. [`Trace::supply`] them and call it again.
    Needs(Demand),
}

/// A suspended kernel's request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Demand {
    /// The buffer whose values are wanted.
    pub buffer: BufferId,
    /// The node that waits for them.
    pub node: u32,
    /// How many buffers and steps there were before the kernel was called.
    start: (usize, usize),
}

impl Demand {
    /// Whether both ask for one buffer, from kernels that have numbered their own alike.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.buffer, self.start.0) == (other.buffer, other.start.0)
    }

    /// The number of the first buffer that the kernel has made, and will make again.
    pub fn first_own_buffer(&self) -> usize {
        self.start.0
    }
}

impl Trace {
    /// Larger constants are cheaper to compute on the GPU in every run than to interpret once.
    const FOLDING_LIMIT: usize = 1 << 18;

    /// A trace for a device with these capabilities.
    pub fn new(capabilities: Capabilities, fuses: bool) -> Self {
        let cx = Context::new(capabilities, &primitives::PUBLIC);
        Self { cx, fuses, last_call: Footprint::default() }
    }

    /// A trace that computes as much on the host as is worth doing once for a model.
    pub fn for_folding() -> Self {
        let mut trace = Self::new(Capabilities::BASELINE, false);
        trace.cx.host_limit = Self::FOLDING_LIMIT;
        trace
    }

    /// Has `threads` share the large computations of the host.
    pub fn use_threads(&mut self, threads: Threads) {
        self.cx.threads = threads;
    }

    /// Declares an input of the run. All inputs come before the first kernel.
    pub fn input(&mut self, input: &Input) -> Result<(BufferId, Tensor)> {
        input.declare(&mut self.cx)
    }

    /// Declares a buffer that earlier work has filled. All of those follow the inputs.
    pub fn carry(&mut self, buffer: BufferSpec) {
        self.cx.add_buffer(buffer);
    }

    /// Lets kernels read the values of `buffer` without waiting.
    pub fn remember(&mut self, buffer: BufferId, data: Arc<HostData>) {
        self.cx.mirrors.insert(buffer, data);
    }

    /// Makes room for the steps of so many nodes, which are too large to move while they are recorded.
    pub fn reserve(&mut self, nodes: usize) {
        self.cx.steps.reserve(nodes);
    }

    /// Says which of all the calls of graphs in this run the next kernels belong to.
    pub fn set_round(&mut self, round: u64) {
        self.cx.round = round;
    }

    /// Whether a kernel wants to be called again in the next run.
    pub fn is_for_one_run(&self) -> bool {
        self.cx.is_for_one_run
    }

    /// How much has been recorded.
    pub fn backlog(&self) -> usize {
        self.cx.steps.len() + self.cx.checks.len()
    }

    /// Calls a kernel on behalf of `node`, which has `output_count` outputs.
    pub fn attempt<T>(
        &mut self,
        node: u32,
        output_count: usize,
        kernel: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Attempt<T> {
        (self.cx.node, self.cx.output_count) = (node, output_count);
        let (result, call) = Footprint::observe(&mut self.cx, kernel);
        let start = (call.buffers.start, call.steps.start);
        self.last_call = call;
        match self.cx.demand.take() {
            Some(buffer) => Attempt::Needs(Demand { buffer, node, start }),
            None => Attempt::Finished(result),
        }
    }

    /// Answers a demand, and forgets what the kernel recorded, so that it can be called again.
    pub fn supply(&mut self, demand: Demand, data: Arc<HostData>) {
        let (buffers, steps) = demand.start;
        // The kernel will number its buffers as before, and so find the answer.
        self.cx.buffers.seek(buffers);
        self.cx.steps.truncate(steps);
        self.remember(demand.buffer, data);
    }

    /// Fuses the steps recorded so far into the launches that compute `results`.
    pub fn take_launches(&mut self, results: &[BufferId]) -> Result<Vec<Launch>> {
        let steps = std::mem::take(&mut self.cx.steps);
        self.compile(steps, results, Extent::Whole)
    }

    pub(super) fn compile(
        &self,
        steps: Vec<Step>,
        results: &[BufferId],
        extent: Extent,
    ) -> Result<Vec<Launch>> {
        let target = self.cx.target();
        let bindings = if self.fuses { target.device.storage_buffers } else { 0 };
        let mut dispatches = Fuser::new(steps, target, bindings).fuse(results);
        forward(&mut dispatches, results, target, bindings, extent);
        let mut launches = Vec::with_capacity(dispatches.len());
        for fused in dispatches {
            launches.push(Launch::new(fused, target)?);
        }
        Ok(launches)
    }

    /// What the last call has left.
    pub fn last_call(&self) -> &Footprint {
        &self.last_call
    }

    /// What each buffer holds, by number.
    pub fn buffers(&self) -> &[BufferSpec] {
        &self.cx.buffers
    }

    /// The checks recorded so far, by number.
    pub fn checks(&self) -> &[Check] {
        &self.cx.checks
    }
}
