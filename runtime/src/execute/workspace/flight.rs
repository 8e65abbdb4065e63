//! A job from its submission until its staging buffers are back.

use futures_channel::oneshot;
use opweave_kernels::Result;

use crate::gpu::sync::Mapping;
use crate::gpu::{Buffer, Gpu, Wait};

/// If a run is dropped, the buffers go with its flight, whatever their state.
pub(super) struct Flight {
    upload: (Buffer, Mapping),
    ending: Ending,
    submission: Option<wgpu::SubmissionIndex>,
    #[cfg(not(target_family = "wasm"))]
    device: wgpu::Device,
}

/// What tells that a job has ended. It may have made no use of the buffer for uploads.
enum Ending {
    Download(Buffer, Mapping),
    Signal(oneshot::Receiver<()>),
}

impl Flight {
    pub fn start(
        gpu: &Gpu,
        commands: impl IntoIterator<Item = wgpu::CommandBuffer>,
        upload: Buffer,
        download: Option<Buffer>,
    ) -> Self {
        let submission = gpu.queue.submit(commands);
        let ending = match download {
            Some(buffer) => {
                let mapping = Mapping::start(&buffer, wgpu::MapMode::Read);
                Ending::Download(buffer, mapping)
            }
            None => {
                let (sender, receiver) = oneshot::channel();
                gpu.queue.on_submitted_work_done(move || _ = sender.send(()));
                Ending::Signal(receiver)
            }
        };
        let mapping = Mapping::start(&upload, wgpu::MapMode::Write);
        Self {
            upload: (upload, mapping),
            ending,
            submission,
            #[cfg(not(target_family = "wasm"))]
            device: gpu.raw.clone(),
        }
    }

    pub fn upload_size(&self) -> u64 {
        self.upload.0.size()
    }

    /// Waits for the job, and gives its buffers for uploads and for downloads, both mapped.
    pub async fn land(self, gpu: &Gpu, wait: Wait) -> Result<(Buffer, Option<Buffer>)> {
        tracing::info_span!("wait").in_scope(|| gpu.drive(self.submission, wait))?;
        self.upload.1.finished(gpu).await?;
        let download = match self.ending {
            Ending::Download(buffer, mapping) => {
                mapping.finished(gpu).await?;
                Some(buffer)
            }
            Ending::Signal(signal) => {
                _ = signal.await;
                None
            }
        };
        gpu.check_alive().map(|()| (self.upload.0, download))
    }

    /// Blocks until the job has ended, in whatever way.
    #[cfg(not(target_family = "wasm"))]
    pub fn abandon(self) {
        drop(crate::gpu::sync::sleep_until(&self.device, self.submission));
    }
}
