//! Moves a job's data to and from the GPU through kept buffers, thrice as fast as the queue would.

use opweave_kernels::trace::BufferSpec;
use opweave_kernels::{HostData, Result, padded_size};

use super::flight::Flight;
use super::job::Job;
use super::kept::Kept;
use super::pool::Pool;
use super::sizes::{HEADER_SIZE, STATUS_SIZE, Sizes};
use crate::gpu::{Buffer, Encoder, Gpu, PROOF_SIZE, Usage, Wait};
use crate::plan::Segment;

/// What a job gave back.
#[derive(Default)]
pub(crate) struct Results {
    pub downloads: Vec<HostData>,
    /// The lowest number among the checks that failed.
    pub failed_check: Option<usize>,
}

#[derive(Default)]
pub(super) struct Staging {
    /// Mapped between jobs, as is the second.
    upload: Kept,
    second_upload: Kept,
    /// The last job that its run did not wait for. It has the second buffer for uploads.
    unattended: Option<Flight>,
    download: Kept,
}

impl Staging {
    /// Its part of a workspace's sizes.
    pub fn sizes(&self) -> Sizes {
        let in_flight = self.unattended.as_ref().map(Flight::upload_size);
        Sizes {
            upload: self.upload.size(),
            second_upload: in_flight.unwrap_or(self.second_upload.size()),
            download: self.download.size(),
            ..Sizes::default()
        }
    }

    pub fn reserve(&mut self, gpu: &Gpu, sizes: &Sizes) {
        self.upload.reserve(gpu, sizes.upload, Usage::Upload);
        if self.unattended.is_none() {
            self.second_upload.reserve(gpu, sizes.second_upload, Usage::Upload);
        }
        self.download.reserve(gpu, sizes.download, Usage::Download);
    }

    /// Writes those of the job's data that need no staging.
    #[cfg(not(target_family = "wasm"))]
    pub async fn bypass(gpu: &Gpu, job: &Job<'_>, pool: &Pool, wait: Wait) -> Result<()> {
        for ((slot, _), bytes) in job.segment.upload_places().zip(&job.uploads) {
            if bytes.len() as u64 > job.largest_staged(gpu) {
                gpu.write_shared(pool.slots[slot].get()?, bytes, wait).await?;
            }
        }
        Ok(())
    }

    /// Records the copies of its other data and its uniforms, and gives the buffer that they read.
    pub fn send(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        pool: &mut Pool,
        encoder: &mut Encoder,
    ) -> Result<Buffer> {
        let staging = self.upload.take()?;
        let slots = job.segment.upload_places().map(|(slot, _)| &pool.slots[slot]);
        let largest = job.largest_staged(gpu);
        let data = slots.zip(job.uploads.iter().copied());
        let data = data.filter(|(_, bytes)| bytes.len() as u64 <= largest);
        // Even a small copy delays the first dispatch.
        let uniforms = &job.segment.uniforms;
        let changed = (pool.sent_uniforms != *uniforms).then_some((&pool.uniforms, &uniforms[..]));
        let mut offset = 0;
        for (target, bytes) in data.chain(changed) {
            let size = (bytes.len() as u64).next_multiple_of(16);
            staging.write_mapped(offset, bytes)?;
            encoder.copy((&staging, offset), (target.get()?, 0), size);
            offset += size;
        }
        staging.unmap();
        pool.sent_uniforms.clone_from(uniforms);
        Ok(staging)
    }

    /// Records the copies of what the job reports, if anything, and gives the buffer that they fill.
    pub fn fetch(
        &mut self,
        job: &Job,
        pool: &Pool,
        encoder: &mut Encoder,
    ) -> Result<Option<Buffer>> {
        let Segment { outline, downloads, .. } = job.segment;
        if !job.reports_back() {
            return Ok(None);
        }
        let staging = self.download.take()?;
        if outline.has_checks {
            encoder.copy((pool.status.get()?, 0), (&staging, PROOF_SIZE), STATUS_SIZE);
        }
        let mut offset = HEADER_SIZE;
        for (&(_, location), contents) in outline.downloads.iter().zip(downloads) {
            let size = padded_size(contents.dtype, contents.elements);
            encoder.copy((pool.find(location, job)?.buffer, 0), (&staging, offset), size);
            offset += size;
        }
        encoder.fetch_proof(&staging, 0);
        Ok(Some(staging))
    }

    /// Waits for a job that reports back, and gives its buffer of downloads. Any other is not waited
    /// for until the next such job has been submitted, so that the GPU has no pause between them.
    pub async fn land(
        &mut self,
        gpu: &Gpu,
        flight: Flight,
        job: &Job<'_>,
        wait: Wait,
    ) -> Result<Option<Buffer>> {
        let due = if job.reports_back() { Some(flight) } else { self.unattended.replace(flight) };
        let Some(due) = due else {
            self.upload = std::mem::take(&mut self.second_upload);
            return Ok(None);
        };
        let (upload, download) = due.land(gpu, wait).await?;
        self.upload = upload.into();
        Ok(download)
    }

    pub fn read(&mut self, segment: &Segment, download: Buffer) -> Result<Results> {
        let mut results = Results::default();
        let mut offset = HEADER_SIZE;
        for &BufferSpec { dtype, elements, .. } in &segment.downloads {
            results.downloads.push(download.read_mapped(offset, dtype, elements)?);
            offset += padded_size(dtype, elements);
        }
        if segment.outline.has_checks {
            let status = download.read_word(PROOF_SIZE)?;
            results.failed_check = (status != 0).then_some(!status as usize);
        }
        download.unmap();
        self.download = download.into();
        Ok(results)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.unattended.take().into_iter().for_each(Flight::abandon);
    }
}
