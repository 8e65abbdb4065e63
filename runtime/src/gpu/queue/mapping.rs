//! Brings a staging buffer within the host's reach.

use futures_channel::oneshot;
use opweave_kernels::{Result, bail};
use smallvec::SmallVec;

use crate::gpu::buffer::Buffer;
use crate::gpu::connection::Gpu;

/// A buffer that is on its way to the host. It arrives once its last submission has
/// [finished](super::Submission::finished), which must be waited for after the mapping has been asked for.
pub(crate) struct Mapping {
    buffer: Buffer,
    pages: SmallVec<[oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>; 1]>,
}

impl Mapping {
    pub fn for_reading(buffer: Buffer) -> Self {
        Self::start(buffer, wgpu::MapMode::Read)
    }

    pub fn for_writing(buffer: Buffer) -> Self {
        Self::start(buffer, wgpu::MapMode::Write)
    }

    fn start(buffer: Buffer, mode: wgpu::MapMode) -> Self {
        let start = |page: &wgpu::Buffer| {
            let (sender, receiver) = oneshot::channel();
            page.map_async(mode, .., move |result| drop(sender.send(result)));
            receiver
        };
        Self { pages: buffer.pages().iter().map(start).collect(), buffer }
    }

    pub fn size(&self) -> u64 {
        self.buffer.size()
    }

    /// The buffer, mapped.
    pub async fn finished(self, gpu: &Gpu) -> Result<Buffer> {
        for page in self.pages {
            let is_mapped = matches!(page.await, Ok(Ok(())));
            if !is_mapped {
                gpu.probe()?;
                bail!(Device, "the GPU did not hand a buffer back");
            }
        }
        gpu.check_alive().map(|()| self.buffer)
    }
}
