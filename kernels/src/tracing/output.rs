//! Brings a result of a run into a form in which a caller can take it.

use std::sync::Arc;

use crate::host::HostData;
use crate::ir::{BufferId, BufferSpec, Headroom, Source};
use crate::record::{Context, Tensor};
use crate::types::{DataType, Result, error};

/// Where the elements of a settled tensor are, in row-major order.
#[derive(Clone, Debug)]
pub enum Stored {
    /// On the host.
    Host(Arc<HostData>),
    /// In this buffer, which holds nothing else.
    Device(BufferId, DataType, Option<Headroom>),
}

impl Stored {
    /// Of a tensor that [`settle`] has returned.
    pub fn of(tensor: &Tensor, buffers: &[BufferSpec]) -> Result<Self> {
        match tensor.source {
            Source::Device(id) => {
                Ok(Self::Device(id, tensor.dtype, buffers[id.index()].headroom.clone()))
            }
            _ => {
                let data =
                    tensor.whole_data().ok_or_else(|| error!("{tensor:?} is not settled"))?;
                Ok(Self::Host(data.clone()))
            }
        }
    }
}

/// Gives `tensor` storage of its own. Only one that `stays_on_device` may keep its headroom.
pub fn settle(cx: &mut Context, tensor: &Tensor, stays_on_device: bool) -> Result<Tensor> {
    if tensor.is_known() || !cx.gpu_has(tensor.dtype()) {
        return Tensor::on_host(tensor.shape().clone(), cx.dense_data(tensor)?);
    }
    let fills = |&BufferSpec { elements, ref headroom, .. }| match headroom {
        Some(headroom) => stays_on_device && headroom.describes(&tensor.layout, elements),
        None => tensor.layout.access().is_identity(elements),
    };
    match tensor.source {
        Source::Device(buffer) if fills(&cx.buffers[buffer.index()]) => Ok(tensor.clone()),
        _ => cx.copy(tensor),
    }
}
