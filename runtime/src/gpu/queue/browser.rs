//! In a browser, which calls back by itself, and reports work that did not finish as a lost device.

use futures_channel::oneshot;
use opweave_kernels::Result;

use super::wait::Wait;
use crate::gpu::buffer::Buffer;
use crate::gpu::connection::Gpu;
use crate::gpu::encoder::Encoded;

/// Work that the GPU has been given.
pub(crate) struct Submission(oneshot::Receiver<()>);

impl Submission {
    pub fn new(gpu: &Gpu, work: impl IntoIterator<Item = Encoded>) -> Result<Self> {
        gpu.queue.submit(work.into_iter().map(|encoded| encoded.raw));
        let (sender, receiver) = oneshot::channel();
        gpu.queue.on_submitted_work_done(move || _ = sender.send(()));
        Ok(Self(receiver))
    }

    pub async fn finished(&mut self, gpu: &Gpu, _: Wait) -> Result<()> {
        _ = (&mut self.0).await;
        gpu.check_alive()
    }

    pub fn check_proof(&self, gpu: &Gpu, _download: &Buffer, _offset: u64) -> Result<()> {
        gpu.check_alive()
    }

    pub fn abandon(self) {}
}
