//! Hands work to the GPU, and waits for it.

use futures_channel::oneshot;
use opweave_kernels::{Result, bail};
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::connection::Gpu;
use super::encoder::Encoded;

pub(crate) use self::platform::Submission;

/// How a future waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    /// On the calling thread, which is quickest for a caller that blocks anyway.
    #[cfg(not(target_family = "wasm"))]
    Block,
    Yield,
}

impl Gpu {
    pub fn submit(&self, work: impl IntoIterator<Item = Encoded>) -> Submission {
        let index = self.queue.submit(work.into_iter().map(|encoded| encoded.raw));
        Submission::new(self, index)
    }
}

/// A buffer that is on its way to the host. It arrives once its last submission has
/// [finished](Submission::finished), which must be waited for after the mapping has been asked for.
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

/// Outside a browser, wgpu calls back only while some thread polls the device.
#[cfg(not(target_family = "wasm"))]
mod platform {
    use std::time::{Duration, Instant};

    use futures_channel::oneshot;
    use opweave_kernels::{Result, error};
    use wgpu::{PollError, PollStatus, PollType};

    use super::Wait;
    use crate::gpu::adapter::AdapterKind;
    use crate::gpu::connection::Gpu;
    use crate::gpu::threads;

    /// Work that the GPU has been given.
    pub(crate) struct Submission {
        device: wgpu::Device,
        /// Without one, all that has been submitted.
        index: Option<wgpu::SubmissionIndex>,
    }

    impl Submission {
        pub(super) fn new(gpu: &Gpu, index: Option<wgpu::SubmissionIndex>) -> Self {
            Self { device: gpu.raw.clone(), index }
        }

        pub async fn finished(self, gpu: &Gpu, wait: Wait) -> Result<()> {
            let polled = match wait {
                Wait::Block => {
                    // Other kinds of adapter share the processor's cores or its power.
                    if gpu.adapter.kind() == AdapterKind::Discrete {
                        self.spin();
                    }
                    self.poll(None)
                }
                Wait::Yield => {
                    let (sender, receiver) = oneshot::channel();
                    threads::spawn(move || drop(sender.send(self.poll(None))));
                    receiver.await.unwrap_or(Err(PollError::Timeout))
                }
            };
            if let Err(cause) = polled {
                gpu.probe()?;
                return Err(error!(Device, "waiting for the GPU failed: {cause}"));
            }
            gpu.check_alive()
        }

        /// Blocks until it has ended, in whatever way. A software driver crashes if the process
        /// ends while it works.
        pub fn abandon(self) {
            drop(self.poll(None));
        }

        /// Waking a thread takes from 0.1 to 1 ms, so a short wait is a busy one.
        fn spin(&self) {
            const LONGEST: Duration = Duration::from_millis(12);

            let start = Instant::now();
            let is_busy = || matches!(self.poll(Some(Duration::ZERO)), Err(PollError::Timeout));
            while is_busy() && start.elapsed() < LONGEST {
                std::thread::yield_now();
            }
        }

        fn poll(&self, timeout: Option<Duration>) -> Result<PollStatus, PollError> {
            self.device.poll(PollType::Wait { submission_index: self.index.clone(), timeout })
        }
    }

    impl Gpu {
        /// Waits for all that has been submitted.
        pub fn synchronize(&self) -> Result<()> {
            pollster::block_on(Submission::new(self, None).finished(self, Wait::Block))
        }
    }
}

#[cfg(target_family = "wasm")]
mod platform {
    use futures_channel::oneshot;
    use opweave_kernels::Result;

    use super::Wait;
    use crate::gpu::connection::Gpu;

    /// Work that the GPU has been given.
    pub(crate) struct Submission(oneshot::Receiver<()>);

    impl Submission {
        pub(super) fn new(gpu: &Gpu, _: Option<wgpu::SubmissionIndex>) -> Self {
            let (sender, receiver) = oneshot::channel();
            gpu.queue.on_submitted_work_done(move || _ = sender.send(()));
            Self(receiver)
        }

        pub async fn finished(self, gpu: &Gpu, _: Wait) -> Result<()> {
            _ = self.0.await;
            gpu.check_alive()
        }

        /// The browser sees to the end of it.
        pub fn abandon(self) {}
    }
}
