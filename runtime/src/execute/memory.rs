//! Where the buffers of one run are, and how its outputs are made of them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use opweave_kernels::trace::{Stored, Trace};
use opweave_kernels::{BufferId, DataType, Error, HostData, Result, Shape, error};
use rustc_hash::FxHashMap;

use super::Request;
use super::workspace::Growth;
use crate::gpu::Buffer;
use crate::plan::cache::Plan;
use crate::plan::finished::Finished;
use crate::tensor::Storage;
use crate::{Tensor, Value};

pub(crate) struct Memory {
    pub inputs: FxHashMap<BufferId, Arc<HostData>>,
    pub held: FxHashMap<BufferId, Buffer>,
    pub downloaded: FxHashMap<BufferId, Arc<HostData>>,
    pub growth: Growth,
    /// Of each dispatch so far, if the request is timed.
    pub times: Vec<Range<Duration>>,
}

impl Memory {
    pub fn new(request: &Request, ids: &[BufferId], growth: Growth) -> Result<Self> {
        let held =
            ids.iter().zip(request.tensors()).filter_map(|(&id, tensor)| match &tensor.storage {
                Storage::Device { buffer, .. } => Some((id, buffer.clone())),
                Storage::Host(_) => None,
            });
        let entropy = (Trace::ENTROPY, entropy(request.earlier_runs)?);
        let inputs = request.host_inputs(ids).chain([entropy]).collect();
        let (downloaded, times) = Default::default();
        Ok(Self { inputs, held: held.collect(), downloaded, growth, times })
    }

    /// The outputs, once the plan has run.
    pub fn gather(&self, request: &Request, plan: &Plan) -> Result<Vec<Value>> {
        let gather = |(output, &(_, on_device)): (&Finished, &(usize, bool))| {
            let tensor = |item: &(Shape, Stored)| self.tensor(request, plan, item, on_device);
            Ok(match output {
                Finished::None => Value::None,
                Finished::Tensor(item) => Value::Tensor(tensor(item)?),
                Finished::Sequence(items) => {
                    Value::Sequence(items.iter().map(tensor).collect::<Result<_>>()?)
                }
            })
        };
        plan.outputs.iter().zip(request.outputs).map(gather).collect()
    }

    fn tensor(
        &self,
        request: &Request,
        plan: &Plan,
        (shape, stored): &(Shape, Stored),
        on_device: bool,
    ) -> Result<Tensor> {
        let data = match *stored {
            Stored::Host(ref data) => data,
            Stored::Device(id, dtype, headroom) if on_device && self.held.contains_key(&id) => {
                let (device, buffer) = (request.device.clone(), self.held[&id].clone());
                // An input that is only passed on may have longer relatives.
                if let Some(headroom) = headroom
                    && plan.inputs.binary_search(&id).is_err()
                {
                    buffer.set_end(headroom.length);
                }
                let storage = Storage::Device { device, buffer, dtype, headroom };
                return Ok(Tensor::new(shape.clone(), storage));
            }
            Stored::Device(id, ..) => {
                self.downloaded.get(&id).or(self.inputs.get(&id)).ok_or_else(lost_output)?
            }
        };
        let tensor = Tensor::on_host(shape.clone(), data.clone())?;
        if on_device && tensor.dtype().fits_gpu_buffer() {
            tensor.to_device(request.device)
        } else {
            Ok(tensor)
        }
    }
}

fn entropy(earlier_runs: u64) -> Result<Arc<HostData>> {
    // Every `RandomState` has keys of its own, which stem from the operating system.
    #[cfg(not(target_family = "wasm"))]
    let bits = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    // In a browser those keys are the same at every visit.
    #[cfg(target_family = "wasm")]
    let bits = (js_sys::Math::random() * u64::MAX as f64) as u64;
    let bytes = [bits, earlier_runs].map(u64::to_le_bytes).concat();
    HostData::from_bytes(DataType::Uint32, 4, bytes.into()).map(Arc::new)
}

pub(crate) fn lost_output() -> Error {
    error!(Device, "a result was not read back from the GPU")
}
