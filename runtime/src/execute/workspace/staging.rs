//! Moves a job's data to and from the GPU through kept buffers, thrice as fast as the queue would.

use opweave_kernels::Result;
use smallvec::{SmallVec, smallvec};

use super::flight::{Flight, Lent, Results, items, trailer};
use super::job::Job;
use super::pieces::{Pieces, Share};
use super::pool::Pool;
use super::sizes::Sizes;
use crate::execute::report::Meter;
use crate::gpu::{Buffer, Encoder, Gpu, PROOF_SIZE, Submission, Usage, Wait};
use crate::plan::Location;

#[derive(Default)]
pub(super) struct Staging {
    /// Mapped between jobs, as is the second.
    upload: Pieces,
    second_upload: Pieces,
    /// The last job that its run did not wait for. It has the second staging for uploads.
    unattended: Option<Flight>,
    download: Pieces,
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

    /// Records the copies of its other data and its uniforms, and gives the pieces that they read.
    /// All but the last are submitted as soon as they are full.
    pub fn send(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        pool: &mut Pool,
        encoder: &mut Encoder,
    ) -> Result<Lent<Buffer>> {
        let mut rest = std::mem::take(&mut self.upload);
        let mut pieces: SmallVec<[Buffer; 1]> = smallvec![rest.take_next()?];
        let slots = job.segment.upload_places().map(|(slot, _)| &pool.slots[slot]);
        let largest = job.largest_staged(gpu);
        let data = slots.zip(job.uploads.iter().copied());
        let data = data.filter(|(_, bytes)| bytes.len() as u64 <= largest);
        // Even a small copy delays the first dispatch.
        let uniforms = &job.segment.uniforms;
        let changed = (pool.sent_uniforms != *uniforms).then_some((&pool.uniforms, &uniforms[..]));
        let mut offset = 0;
        for (target, bytes) in data.chain(changed) {
            for Share { piece, in_piece, in_item, size } in rest.shares(offset, bytes.len() as u64)
            {
                if piece == pieces.len() {
                    pieces[piece - 1].unmap();
                    Submission::new(gpu, [std::mem::replace(encoder, Encoder::new(gpu)).finish()])?;
                    pieces.push(rest.take_next()?);
                }
                pieces[piece]
                    .write_mapped(in_piece, &bytes[in_item as usize..][..size as usize])?;
                let padded = size.next_multiple_of(16);
                encoder.copy((&pieces[piece], in_piece), (target.get()?, in_item), padded);
            }
            offset += (bytes.len() as u64).next_multiple_of(16);
        }
        pieces[pieces.len() - 1].unmap();
        pool.sent_uniforms.clone_from(uniforms);
        Ok(Lent { rest, pieces })
    }

    /// Records the copies of what the job reports, if anything, and gives the pieces that they fill.
    /// Each after the first adds an encoder to the one that ends the job.
    pub fn fetch(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        pool: &Pool,
        encoders: &mut SmallVec<[Encoder; 1]>,
    ) -> Result<Option<Lent<Buffer>>> {
        if !job.reports_back() {
            return Ok(None);
        }
        let (outline, [status, proof]) = (&job.segment.outline, trailer(job.segment));
        let mut rest = std::mem::take(&mut self.download);
        let mut pieces: SmallVec<[Buffer; 1]> = smallvec![rest.take_next()?];
        for _ in rest.shares(0, proof.end).skip(1) {
            pieces.push(rest.take_next()?);
            encoders.push(Encoder::new(gpu));
        }

        let downloads = outline.downloads.iter().map(|&(_, location)| location);
        let status = outline.has_checks.then_some((Location::Status, status));
        for (location, item) in downloads.zip(items(job.segment)).chain(status) {
            let source = pool.find(location, job)?.buffer;
            for Share { piece, in_piece, in_item, size } in
                rest.shares(item.start, item.end - item.start)
            {
                encoders[piece].copy((source, in_item), (&pieces[piece], in_piece), size);
            }
        }
        for Share { piece, in_piece, .. } in rest.shares(proof.start, PROOF_SIZE) {
            encoders[piece].fetch_proof(&pieces[piece], in_piece);
        }
        Ok(Some(Lent { rest, pieces }))
    }

    /// Waits for a job that reports back, and gives what it reports. Any other is not waited for
    /// until the next such job has been submitted, so that the GPU has no pause between them.
    pub async fn land(
        &mut self,
        gpu: &Gpu,
        mut flight: Flight,
        job: &Job<'_>,
        wait: Wait,
        meter: &mut Meter,
    ) -> Result<Results> {
        if !job.reports_back() {
            self.upload = match self.unattended.replace(flight) {
                Some(earlier) => earlier.land(gpu, wait).await?,
                None => std::mem::take(&mut self.second_upload),
            };
            return Ok(Results::default());
        }
        match flight.receive(gpu, job.segment, wait, meter).await {
            Ok((results, download)) => {
                (self.upload, self.download) = (flight.into_upload(gpu).await?, download);
                Ok(results)
            }
            Err(error) => {
                flight.abandon();
                Err(error)
            }
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.unattended.take().into_iter().for_each(Flight::abandon);
    }
}
