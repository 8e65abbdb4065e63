//! A copy to the host that the caller collects later.

use std::fmt;

use opweave_kernels::{Result, padded_size};
use pollster::block_on;

use super::array::Tensor;
use crate::gpu::{Device, Readback, Wait};

/// A tensor on its way to the host, from [`Tensor::start_download`].
#[must_use]
pub struct Download(Progress);

enum Progress {
    Arrived(Tensor),
    Underway { device: Device, readback: Readback, like: Tensor },
}

impl Tensor {
    /// Like [`to_host`](Self::to_host), but returns at once. The copy comes before whatever the
    /// device is given next, so [`Download::wait`] does not wait for that.
    pub fn start_download(&self) -> Result<Download> {
        let Some((device, buffer)) = self.dense_buffer()? else {
            return Ok(Download(Progress::Arrived(self.clone())));
        };
        let size = padded_size(self.dtype(), self.len());
        let readback = block_on(device.gpu().read_back(&buffer, size))?;
        Ok(Download(Progress::Underway { device: device.clone(), readback, like: self.clone() }))
    }
}

impl Download {
    /// The tensor in host memory.
    pub fn wait(self) -> Result<Tensor> {
        match self.0 {
            Progress::Arrived(tensor) => Ok(tensor),
            Progress::Underway { device, readback, like } => {
                let staging = block_on(readback.finished(device.gpu(), Wait::Block))?;
                let data = staging.read_mapped(0, like.dtype(), like.len())?;
                Tensor::on_host(like.shape().into(), data.into())
            }
        }
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Progress::Arrived(tensor) | Progress::Underway { like: tensor, .. }) = &self.0;
        f.debug_tuple("Download").field(tensor).finish()
    }
}
