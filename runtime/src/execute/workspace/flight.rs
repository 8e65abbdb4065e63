//! A job from its last submission until its staging buffers are back.

use opweave_kernels::Result;

use crate::gpu::{Buffer, Gpu, Mapping, Submission, Wait};

/// If a run is dropped, the buffers go with its flight, whatever their state.
pub(crate) struct Flight {
    submission: Submission,
    upload: Mapping,
    download: Option<Mapping>,
}

impl Flight {
    pub(super) fn new(submission: Submission, upload: Buffer, download: Option<Buffer>) -> Self {
        let (upload, download) = (Mapping::for_writing(upload), download.map(Mapping::for_reading));
        Self { submission, upload, download }
    }

    pub(super) fn upload_size(&self) -> u64 {
        self.upload.size()
    }

    /// Waits for the job, and gives its buffers for uploads and for downloads, both mapped.
    pub(super) async fn land(mut self, gpu: &Gpu, wait: Wait) -> Result<(Buffer, Option<Buffer>)> {
        self.submission.finished(gpu, wait).await?;
        let upload = self.upload.finished(gpu).await?;
        let Some(download) = self.download else { return Ok((upload, None)) };
        let download = download.finished(gpu).await?;
        self.submission.check_proof(gpu, &download, 0)?;
        Ok((upload, Some(download)))
    }

    pub(super) fn abandon(self) {
        self.submission.abandon();
    }
}
