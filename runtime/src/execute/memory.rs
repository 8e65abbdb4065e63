//! Where the buffers of one run are, and how its outputs are made of them.

use std::sync::Arc;

use opweave_kernels::trace::Stored;
use opweave_kernels::{BufferId, HostData, Keying, Result, Shape, error};
use rustc_hash::FxHashMap;

use super::feed::Feed;
use super::growing;
use super::workspace::Held;
use crate::gpu::Device;
use crate::plan::{Handover, Output, Wanted};
use crate::tensor::{Map, Maps, Storage, Tensor, Value};

pub(super) struct Memory<'a> {
    device: &'a Device,
    feed: &'a Feed,
    pub held: Held,
    pub downloaded: FxHashMap<BufferId, Arc<HostData>>,
}

impl<'a> Memory<'a> {
    pub fn new(device: &'a Device, feed: &'a Feed) -> Self {
        Self { device, feed, held: feed.device_inputs.clone(), downloaded: FxHashMap::default() }
    }

    /// The values of a buffer that has been downloaded, or has never left the host.
    pub fn on_host(&self, buffer: BufferId) -> Result<&Arc<HostData>> {
        let data = self.downloaded.get(&buffer).or(self.feed.host_inputs.get(&buffer));
        data.ok_or_else(|| error!(Device, "a result was not read back from the GPU"))
    }

    /// Keeps only what the next plan may read, under the numbers that it has there.
    pub fn hand_over(&mut self, handover: &Handover) {
        let renumber = |(old, buffer)| Some((*handover.live.get(&old)?, buffer));
        self.held = self.held.drain().filter_map(renumber).collect();
        self.downloaded.clear();
    }

    /// The values of the outputs, once the last plan has run.
    pub fn gather(&self, outputs: &[Output]) -> Result<Vec<Value>> {
        let gather = |(output, wanted): (&Output, &Wanted)| {
            let tensor = |item| self.tensor(item, wanted.on_device);
            Ok(match output {
                Output::None => Value::None,
                Output::Tensor(item) => Value::Tensor(tensor(item)?),
                Output::Sequence(items) => {
                    Value::Sequence(items.iter().map(tensor).collect::<Result<_>>()?)
                }
                Output::Keyed(keying, parts) => self.keyed(*keying, parts)?,
            })
        };
        outputs.iter().zip(&self.feed.signature.outputs).map(gather).collect()
    }

    fn keyed(&self, keying: Keying, [keys, values]: &[(Shape, Stored); 2]) -> Result<Value> {
        let (keys, values) = (self.tensor(keys, false)?, self.tensor(values, false)?);
        match keying {
            Keying::Map => Map::new(keys, values).map(Value::Map),
            Keying::Maps => Maps::new(keys, values).map(Value::Maps),
            Keying::Labels => {
                let labels = keys.host_data()?.pick_strings(values.host_data()?);
                Tensor::on_host(values.shape().into(), labels.into()).map(Value::Tensor)
            }
        }
    }

    fn tensor(&self, (shape, stored): &(Shape, Stored), on_device: bool) -> Result<Tensor> {
        let data = match *stored {
            Stored::Host(ref data) => data,
            Stored::Device(id, dtype, ref headroom)
                if on_device && dtype.fits_gpu_buffer() && self.held.contains_key(&id) =>
            {
                let (device, buffer) = (self.device.clone(), self.held[&id].clone());
                // An input that is only passed on may have longer relatives.
                let is_input = id < BufferId::input(self.feed.signature.tensors.len());
                if let Some(headroom) = headroom.as_ref().filter(|_| !is_input) {
                    growing::set_longest(&buffer, headroom.length);
                }
                let storage = Storage::Device { device, buffer, dtype, headroom: headroom.clone() };
                return Ok(Tensor::new(shape.clone(), storage));
            }
            Stored::Device(id, ..) => self.on_host(id)?,
        };
        let tensor = Tensor::on_host(shape.clone(), data.clone())?;
        if on_device && tensor.dtype().fits_gpu_buffer() {
            tensor.to_device(self.device)
        } else {
            Ok(tensor)
        }
    }
}
