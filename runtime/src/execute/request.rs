//! What a run is asked to do, and on which tensors.

use std::sync::Arc;

use opweave_kernels::trace::Input;
use opweave_kernels::{self as kernels, Appending, BufferId, HostData, Result};
use rustc_hash::FxHashMap;

use super::growing::Claim;
use crate::gpu::Wait;
use crate::plan::{Interrupt, Program};
use crate::tensor::Storage;
use crate::{Device, Dim, Tensor, Value, ValueInfo};

/// What a run is asked to do.
pub(crate) struct Request<'a> {
    pub device: &'a Device,
    pub program: &'a Program,
    pub fuses: bool,
    pub float16_products: bool,
    /// One for each input of the program. `None` stands for its default.
    pub inputs: &'a [Option<Value>],
    pub declared: &'a [ValueInfo],
    pub defaults: &'a [Option<kernels::Tensor>],
    /// The positions of the outputs to compute, and whether each stays on the device.
    pub outputs: &'a [(usize, bool)],
    pub wait: Wait,
    pub interrupt: &'a Interrupt,
    pub is_timed: bool,
    /// How many runs the session has begun before this one.
    pub earlier_runs: u64,
}

/// The input tensors of a request, as planning sees them.
pub(crate) struct Feed {
    pub inputs: Vec<Input>,
    /// They last until the run's outputs have been made.
    _claims: Vec<Claim>,
}

impl Request<'_> {
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.inputs.iter().flatten().flat_map(Value::tensors)
    }

    /// The input tensors in host memory, given the buffer of every input tensor.
    pub(crate) fn host_inputs(
        &self,
        ids: &[BufferId],
    ) -> impl Iterator<Item = (BufferId, Arc<HostData>)> {
        ids.iter().zip(self.tensors()).filter_map(|(&id, tensor)| match &tensor.storage {
            Storage::Host(data) => Some((id, data.clone())),
            Storage::Device { .. } => None,
        })
    }

    /// Whether another run could have inputs of other shapes.
    pub(crate) fn has_free_sizes(&self) -> bool {
        let given = self.inputs.iter().zip(self.declared);
        let tensors = given.filter_map(|(input, declared)| Some((input.as_ref()?, declared)));
        tensors
            .flat_map(|(input, declared)| input.tensors().iter().map(move |x| (x, declared)))
            .any(|(tensor, declared)| free_axes(tensor, declared).next().is_some())
    }

    /// If `appends`, inputs on the device may grow along their free axes into outputs that stay there.
    pub(crate) fn feed(&self, appends: bool) -> Result<Feed> {
        let appends = appends && self.outputs.iter().any(|&(_, on_device)| on_device);
        let mut uses = FxHashMap::<u64, usize>::default();
        for tensor in self.tensors().filter(|_| appends) {
            if let Storage::Device { buffer, .. } = &tensor.storage {
                *uses.entry(buffer.id()).or_default() += 1;
            }
        }

        let (mut inputs, mut claims) = (Vec::with_capacity(self.inputs.len()), Vec::new());
        for (value, declared) in self.inputs.iter().zip(self.declared) {
            for tensor in value.iter().flat_map(Value::tensors) {
                self.program.limits.check_tensor(tensor.dtype(), tensor.shape())?;
                let mut input = Input::dense(tensor.shape().into(), tensor.dtype());
                input.free_axes = free_axes(tensor, declared).collect();
                if let Storage::Device { buffer, headroom, .. } = &tensor.storage {
                    // Under a second name, the buffer could be read by the dispatch that appends.
                    let is_sole = uses.get(&buffer.id()) == Some(&1);
                    let claim =
                        headroom.filter(|_| is_sole).and_then(|own| buffer.claim(own.length));
                    input.headroom = *headroom;
                    input.appending = match &claim {
                        Some(_) => Appending::Claimed,
                        None if appends => Appending::moves_along(free_axes(tensor, declared)),
                        None => Appending::Plain,
                    };
                    claims.extend(claim);
                }
                inputs.push(input);
            }
        }
        Ok(Feed { inputs, _claims: claims })
    }
}

/// The axes of `tensor` whose sizes the model leaves open.
pub(crate) fn free_axes(tensor: &Tensor, declared: &ValueInfo) -> impl Iterator<Item = usize> {
    let dim = |axis| declared.shape().and_then(|shape| shape.get(axis));
    (0..tensor.shape().len()).filter(move |&axis| !matches!(dim(axis), Some(Dim::Fixed(_))))
}
