//! Keeps a workspace within the memory that its session may take.

use opweave_kernels::Result;

use super::{Flight, Growth, Job, Recycler, STATUS_SIZE, Workspace};
use crate::gpu::{Buffer, padded_size};

impl Workspace {
    /// The growth with which the bytes for `job` satisfy `fits`. Spare room and the buffers kept
    /// from earlier jobs are given up before the job is refused.
    pub fn make_room(
        &mut self,
        job: &Job,
        uploads: &[&[u8]],
        growth: Growth,
        fits: impl Fn(u64) -> Result<()>,
    ) -> Result<Growth> {
        if fits(self.bytes_with(job, uploads, growth)).is_ok() {
            return Ok(growth);
        }
        fits(Self::default().bytes_with(job, uploads, Growth::NONE))?;
        *self = Self::default();
        Ok(Growth::NONE)
    }

    /// The bytes of the pool, with the uniforms, the status and the idle buffers of outputs.
    pub fn pool_bytes(&self) -> u64 {
        let kept = self.slots.iter().chain([&self.uniforms, &self.status]).flatten();
        kept.chain(self.outputs.idle()).map(Buffer::size).sum()
    }

    pub fn staging_bytes(&self) -> u64 {
        let in_flight = self.unattended.iter().map(Flight::upload_size);
        self.upload.iter().chain(&self.download).map(Buffer::size).chain(in_flight).sum()
    }

    /// What the workspace and the buffers that `job` creates take while it runs.
    fn bytes_with(&self, job: &Job, uploads: &[&[u8]], growth: Growth) -> u64 {
        let kept = |buffer: &Option<Buffer>| buffer.as_ref().map_or(0, Buffer::size);
        let slots = (0..self.slots.len().max(job.slots.len())).map(|slot| {
            let needed = job.slots.get(slot).map_or(0, |&size| growth.capacity(size));
            needed.max(self.slots.get(slot).map_or(0, kept))
        });
        let sent = uploads.iter().map(|bytes| bytes.len()).chain([job.uniforms.len()]);
        let upload: u64 =
            sent.map(|size| growth.capacity((size as u64).next_multiple_of(16))).sum();
        let received = job.downloads.iter().map(|(_, x)| padded_size(x.dtype, x.elements));
        let download = STATUS_SIZE + received.map(|size| growth.capacity(size)).sum::<u64>();
        let uniforms = (job.uniforms.len() as u64).max(16).next_power_of_two();
        let second_upload = if job.reports_back() { 0 } else { upload };

        let others = [
            second_upload.max(self.unattended.as_ref().map_or(0, Flight::upload_size)),
            upload.max(kept(&self.upload)),
            download.max(kept(&self.download)),
            uniforms.max(kept(&self.uniforms)),
            STATUS_SIZE,
        ];
        let created = job.creations.iter().map(|&(_, size)| Recycler::capacity(size));
        slots.chain(others).chain(created).chain(self.outputs.idle().map(Buffer::size)).sum()
    }
}
