//! The runtime's side of a [`Context`]: it calls kernels, and takes their steps as launches.

mod footprint;
mod input;
mod output;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use self::footprint::Footprint;
pub use self::input::Input;
pub use self::output::{Stored, settle};
use crate::compile::{Fuser, Launch};
use crate::host::{HostData, Scalar};
use crate::ir::{BufferId, BufferSpec, Check, Source};
use crate::primitives;
use crate::record::{Context, Tensor};
use crate::types::{Capabilities, DataType, Result, Shape};

/// The record of one run's kernels.
pub struct Trace {
    pub(crate) cx: Context,
    /// The first buffer that a step not yet taken writes.
    first_pending: usize,
    /// The most bindings of a fused shader: 0 keeps every step apart.
    pub(crate) fusion_bindings: usize,
    pub(crate) last_call: Footprint,
}

/// How a call of a kernel ended.
pub enum Attempt<T> {
    /// It returned.
    Finished(Result<T>),
    /// It needs the values of this buffer. [`Trace::supply`] them and call it again.
    Needs(Demand),
}

/// A suspended kernel's request.
pub struct Demand {
    /// The buffer whose values are wanted.
    pub buffer: BufferId,
    /// How many buffers and steps there were before the kernel was called.
    start: (usize, usize),
}

impl Trace {
    /// Larger constants are cheaper to compute on the GPU in every run than to interpret once.
    const FOLDING_LIMIT: usize = 1 << 18;

    /// A trace for a device with these capabilities.
    pub fn new(capabilities: Capabilities, fuses: bool) -> Self {
        let fusion_bindings = if fuses { capabilities.storage_buffers } else { 0 };
        let (cx, last_call) = (context(capabilities), Footprint::default());
        Self { first_pending: cx.buffers.len(), cx, fusion_bindings, last_call }
    }

    /// A trace that computes as much on the host as is worth doing once for a model.
    pub fn for_folding() -> Self {
        let mut trace = Self::new(Capabilities::BASELINE, false);
        trace.cx.host_limit = Self::FOLDING_LIMIT;
        trace
    }

    /// Declares an input of the run. All inputs come before the first kernel.
    pub fn input(&mut self, input: &Input) -> Result<(BufferId, Tensor)> {
        let declared = input.declare(&mut self.cx);
        self.first_pending = self.cx.buffers.len();
        declared
    }

    /// Makes room for the steps of so many nodes, which are too large to move while they are recorded.
    pub fn reserve(&mut self, nodes: usize) {
        self.cx.steps.reserve(nodes);
    }

    /// Says which of all the calls of graphs in this run the next kernels belong to.
    pub fn set_round(&mut self, round: u64) {
        self.cx.round = round;
    }

    /// How much has been recorded since launches were last taken.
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
            Some(buffer) => Attempt::Needs(Demand { buffer, start }),
            None => Attempt::Finished(result),
        }
    }

    /// Answers a demand, and forgets what the kernel recorded, so that it can be called again.
    pub fn supply(&mut self, demand: Demand, data: Arc<HostData>) {
        let (buffers, steps) = demand.start;
        // The kernel will number its buffers as before, and so find the answer.
        self.cx.buffers.seek(buffers);
        self.cx.steps.truncate(steps);
        self.first_pending = self.first_pending.min(buffers);
        self.cx.mirrors.insert(demand.buffer, data);
    }

    /// After a segment has run, drops its checks and the answers about buffers that are neither in
    /// the sorted `live` nor made by `demand`'s kernel.
    pub fn forget_except(&mut self, live: &[BufferId], demand: Option<&Demand>) {
        let is_own = |buffer: &BufferId| demand.is_some_and(|own| buffer.index() >= own.start.0);
        self.cx.mirrors.retain(|buffer, _| is_own(buffer) || live.binary_search(buffer).is_ok());
        self.cx.checks.seek(0);
    }

    /// Fuses the steps recorded so far into the launches that compute `results`.
    pub fn take_launches(&mut self, results: &[BufferId]) -> Result<Vec<Launch>> {
        let steps = std::mem::take(&mut self.cx.steps);
        let first = std::mem::replace(&mut self.first_pending, self.cx.buffers.len());
        let fuser = Fuser::new(steps, self.cx.target(), first, self.fusion_bindings);
        let dispatches = fuser.fuse(results);
        let mut launches = Vec::with_capacity(dispatches.len());
        for fused in dispatches {
            launches.push(Launch::new(fused, self.cx.target())?);
        }
        Ok(launches)
    }

    /// What `buffer` holds.
    pub fn buffer(&self, buffer: BufferId) -> BufferSpec {
        self.cx.buffers[buffer.index()]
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

/// A context in which nothing has been recorded.
pub(crate) fn context(capabilities: Capabilities) -> Context {
    Context::new(capabilities, &primitives::PUBLIC)
}

/// A tensor of `shape` with these known values.
pub fn constant(shape: Shape, data: impl Into<Arc<HostData>>) -> Result<Tensor> {
    Tensor::on_host(shape, data)
}

/// Refuses a shape that no memory could hold. An axis of size 0 does not excuse the others.
pub fn checked_shape(shape: Shape) -> Result<Shape> {
    shape.checked()
}

/// The stack of no tensors of this shape and type.
pub fn empty_stack(item: &[usize], dtype: DataType) -> Result<Tensor> {
    Tensor::empty(Shape::join([&[0], item]), dtype)
}

/// `tensor` as a weight, which is uploaded once, if its values are known.
pub fn as_weight(tensor: &Tensor) -> Option<Tensor> {
    let source = match &tensor.source {
        Source::Host(data) if data.weight_id().is_none() => {
            Source::Host(Arc::new(HostData::clone(data).into_weight()))
        }
        Source::Host(_) | Source::Index => tensor.source.clone(),
        Source::Packed(_) | Source::Device(_) => return None,
    };
    Some(Tensor::new(tensor.dtype, tensor.layout.clone(), source))
}

/// The buffer that `tensor` is a view of, unless its values are known.
pub fn buffer_of(tensor: &Tensor) -> Option<BufferId> {
    match tensor.source {
        Source::Device(buffer) => Some(buffer),
        _ => None,
    }
}

/// The values of `tensor` in row-major order, if they are known and at most `limit`.
pub fn known_values(tensor: &Tensor, limit: usize) -> Option<Vec<Scalar>> {
    let is_wanted = tensor.shape().elements() <= limit && tensor.dtype().is_computable();
    Some(is_wanted.then(|| tensor.unmetered_scalars())?.ok()?.collect())
}
