//! A job from its last submission until its staging buffers are back.

use std::ops::Range;

use opweave_kernels::{HostData, Result, padded_size};
use smallvec::SmallVec;

use super::kept::missing_buffer;
use super::pieces::Pieces;
use super::sizes::STATUS_SIZE;
use crate::execute::report::{Meter, Phase};
use crate::gpu::{Buffer, Gpu, Landing, Mapping, PROOF_SIZE, Submission, Wait};
use crate::plan::Segment;

/// Staging, and the pieces of it that the GPU has been given.
pub(super) struct Lent<T> {
    pub rest: Pieces,
    pub pieces: SmallVec<[T; 1]>,
}

/// If a run is dropped, the buffers go with its flight, whatever their state.
pub(crate) struct Flight {
    /// The one that ends the job, and those that only copy a piece of its downloads.
    submissions: SmallVec<[Submission; 1]>,
    upload: Lent<Mapping>,
    download: Option<Lent<Mapping>>,
}

/// What a job gave back.
#[derive(Default)]
pub(crate) struct Results {
    pub downloads: Vec<HostData>,
    /// The lowest number among the checks that failed.
    pub failed_check: Option<usize>,
}

impl Lent<Buffer> {
    fn map(self, map: fn(Buffer) -> Mapping) -> Lent<Mapping> {
        Lent { rest: self.rest, pieces: self.pieces.into_iter().map(map).collect() }
    }
}

impl Flight {
    /// There is a submission for each piece of the `download`, and at least one.
    pub(super) fn new(
        submissions: SmallVec<[Submission; 1]>,
        upload: Lent<Buffer>,
        download: Option<Lent<Buffer>>,
    ) -> Self {
        let download = download.map(|it| it.map(Mapping::for_reading));
        Self { submissions, upload: upload.map(Mapping::for_writing), download }
    }

    pub(super) fn upload_size(&self) -> u64 {
        self.upload.rest.size()
    }

    /// Waits for the job, and gives its staging for uploads, mapped.
    pub(super) async fn land(mut self, gpu: &Gpu, wait: Wait) -> Result<Pieces> {
        self.submissions[0].finished(gpu, wait).await?;
        self.into_upload(gpu).await
    }

    /// Likewise for a job that has been [received](Self::receive).
    pub(super) async fn into_upload(self, gpu: &Gpu) -> Result<Pieces> {
        let Lent { mut rest, pieces } = self.upload;
        let mut mapped = SmallVec::<[_; 1]>::new();
        for piece in pieces {
            mapped.push(piece.finished(gpu).await?);
        }
        rest.restore(mapped.into_iter());
        Ok(rest)
    }

    /// Copies the downloads of `segment` out as they arrive, and gives their staging too.
    pub(super) async fn receive(
        &mut self,
        gpu: &Gpu,
        segment: &Segment,
        wait: Wait,
        meter: &mut Meter,
    ) -> Result<(Results, Pieces)> {
        let Lent { mut rest, pieces } = self.download.take().ok_or_else(missing_buffer)?;
        let landings = segment.downloads.iter().map(|it| Landing::new(it.dtype, it.elements));
        let mut landings = landings.collect::<Result<Vec<_>>>()?;
        landings.iter_mut().for_each(Landing::touch);

        let mut arrived = SmallVec::<[_; 1]>::new();
        for (piece, submission) in pieces.into_iter().zip(&mut self.submissions) {
            submission.finished(gpu, wait).await?;
            let buffer = piece.finished(gpu).await?;
            meter.enter(Phase::Readback);
            for (landing, item) in landings.iter_mut().zip(items(segment)) {
                let mut shares = rest.shares(item.start, item.end - item.start);
                if let Some(share) = shares.find(|share| share.piece == arrived.len()) {
                    landing.append(&buffer, share.in_piece, share.size)?;
                }
            }
            arrived.push(buffer);
        }

        let word = |item: Range<u64>| {
            let share = rest.shares(item.start, item.end - item.start).next();
            share.map(|it| (it.piece, it.in_piece)).ok_or_else(missing_buffer)
        };
        let [status, proof] = trailer(segment).map(word);
        let ((status_piece, status), (proof_piece, proof)) = (status?, proof?);
        self.submissions[proof_piece].check_proof(gpu, &arrived[proof_piece], proof)?;
        let status = match segment.outline.has_checks {
            true => arrived[status_piece].read_word(status)?,
            false => 0,
        };
        arrived.iter().for_each(Buffer::unmap);
        rest.restore(arrived.into_iter());
        let downloads = landings.into_iter().map(Landing::finish).collect::<Result<_>>()?;
        Ok((Results { downloads, failed_check: (status != 0).then_some(!status as usize) }, rest))
    }

    pub(super) fn abandon(self) {
        self.submissions.into_iter().for_each(Submission::abandon);
    }
}

/// The bytes of the staging that each download takes.
pub(super) fn items(segment: &Segment) -> impl Iterator<Item = Range<u64>> {
    let sizes = segment.downloads.iter().map(|it| padded_size(it.dtype, it.elements));
    sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end))
}

/// Those of the status and the proof. That comes last, and so vouches for all the copies too.
pub(super) fn trailer(segment: &Segment) -> [Range<u64>; 2] {
    let status = items(segment).last().map_or(0, |item| item.end);
    let proof = status + STATUS_SIZE;
    [status..proof, proof..proof + PROOF_SIZE]
}
