//! Moves a job's data to and from the GPU through buffers that the workspace keeps.

use opweave_kernels::trace::Buffer as Contents;
use opweave_kernels::{BufferId, DataType, Result};
use rustc_hash::FxHashMap;

use super::{Growth, Job, Location, Results, STATUS_SIZE, Workspace, at_least};
use crate::gpu::transfer::{DOWNLOAD, UPLOAD, read_mapped, write_mapped};
use crate::gpu::{Buffer, Gpu, padded_size};

impl Workspace {
    /// Sends the uniforms and the data through one kept buffer, which is thrice as fast as the queue.
    pub(super) fn encode_uploads(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        uploads: &[&[u8]],
        growth: Growth,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<Buffer> {
        let _span = tracing::info_span!("upload").entered();
        let slots = job.uploads.iter().map(|&slot| &self.slots[slot]);
        let pieces =
            slots.zip(uploads.iter().copied()).chain([(&self.uniforms, &job.uniforms[..])]);
        let size = |bytes: &[u8]| (bytes.len() as u64).next_multiple_of(16);
        let capacity = pieces.clone().map(|(_, bytes)| growth.capacity(size(bytes))).sum();
        let staging = at_least(gpu, self.upload.take(), capacity, UPLOAD);

        // Even a small copy delays the first dispatch.
        let changed = uploads.len() + usize::from(self.sent_uniforms != job.uniforms);
        self.sent_uniforms.clone_from(&job.uniforms);
        let mut offset = 0;
        for (target, bytes) in pieces.take(changed).filter(|(_, bytes)| !bytes.is_empty()) {
            write_mapped(&staging, offset, bytes)?;
            if let Some(target) = target {
                staging.copy_to(encoder, offset, target, 0, size(bytes));
            }
            offset += size(bytes);
        }
        staging.unmap();
        Ok(staging)
    }

    pub(super) fn encode_downloads(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        held: &FxHashMap<BufferId, Buffer>,
        growth: Growth,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<Buffer> {
        let sizes = job
            .downloads
            .iter()
            .map(|(_, contents)| padded_size(contents.dtype, contents.elements));
        let capacity = STATUS_SIZE + sizes.clone().map(|size| growth.capacity(size)).sum::<u64>();
        let staging = at_least(gpu, self.download.take(), capacity, DOWNLOAD);
        if job.has_checks {
            let status = self.find(&Location::Status, held)?;
            status.copy_to(encoder, 0, &staging, 0, STATUS_SIZE);
        }
        let mut offset = STATUS_SIZE;
        for ((location, _), size) in job.downloads.iter().zip(sizes) {
            self.find(location, held)?.copy_to(encoder, 0, &staging, offset, size);
            offset += size;
        }
        Ok(staging)
    }

    pub(super) fn read_back(&mut self, job: &Job, download: Buffer) -> Result<Results> {
        let _span = tracing::info_span!("readback").entered();
        let mut offset = STATUS_SIZE;
        let mut downloads = Vec::with_capacity(job.downloads.len());
        for &(_, Contents { dtype, elements, .. }) in &job.downloads {
            downloads.push(read_mapped(&download, offset, dtype, elements)?);
            offset += padded_size(dtype, elements);
        }
        let status =
            job.has_checks.then(|| read_mapped(&download, 0, DataType::Uint32, 1)).transpose()?;
        let status = status.map_or(0, |word| bytemuck::pod_read_unaligned::<u32>(word.bytes()));
        download.unmap();
        self.download = Some(download);
        Ok(Results { downloads, failed_check: (status != 0).then_some(!status as usize) })
    }
}
