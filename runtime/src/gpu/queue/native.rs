//! Outside a browser, where wgpu calls back only while some thread polls the device.

use std::time::{Duration, Instant};

use opweave_kernels::{Result, error};
use smallvec::SmallVec;
use wgpu::{PollError, PollStatus, PollType};

use super::wait::Wait;
use crate::gpu::adapter::AdapterKind;
use crate::gpu::buffer::Buffer;
use crate::gpu::connection::Gpu;
use crate::gpu::encoder::Encoded;
use crate::gpu::proof::{Count, Proof};
use crate::gpu::threads;

/// Work that the GPU has been given.
#[derive(Clone)]
pub(crate) struct Submission {
    device: wgpu::Device,
    /// Without one, all that has been submitted.
    index: Option<wgpu::SubmissionIndex>,
    /// What the proof holds at its end.
    count: Count,
}

impl Submission {
    pub fn new(gpu: &Gpu, work: impl IntoIterator<Item = Encoded>) -> Result<Self> {
        let work: SmallVec<[_; 3]> = work.into_iter().collect();
        let passes: Count = work.iter().map(|encoded| encoded.passes).sum();
        #[cfg(test)]
        let work = proof(gpu).unless_lost(work, passes);
        let mut submitted = proof(gpu).submitted.lock();
        // The passes of work that wgpu refuses are not waited for.
        let index = gpu.guarded_now(|| Ok(gpu.queue.submit(work.into_iter().map(|it| it.raw))))?;
        *submitted += passes;
        Ok(Self { device: gpu.raw.clone(), index, count: *submitted })
    }

    /// All that has been submitted so far, by anyone.
    pub(in crate::gpu) fn all(gpu: &Gpu) -> Self {
        Self { device: gpu.raw.clone(), index: None, count: *proof(gpu).submitted.lock() }
    }

    pub async fn finished(&mut self, gpu: &Gpu, wait: Wait) -> Result<()> {
        let polled = match wait {
            Wait::Block => {
                // Other kinds of adapter share the processor's cores or its power.
                if gpu.adapter.kind() == AdapterKind::Discrete {
                    self.spin();
                }
                self.poll(None)
            }
            Wait::Yield => {
                let submission = self.clone();
                let polled = threads::unblock(move || submission.poll(None)).await;
                polled.unwrap_or(Err(PollError::Timeout))
            }
        };
        if let Err(cause) = polled {
            gpu.probe()?;
            return Err(error!(Device, "waiting for the GPU failed: {cause}"));
        }
        gpu.check_alive()
    }

    /// Fails unless the proof that it has fetched into `download`, which is mapped, is complete.
    /// No tensor on the device can be trusted then, so the device counts as lost.
    pub fn check_proof(&self, gpu: &Gpu, download: &Buffer, offset: u64) -> Result<()> {
        if download.read_word(offset)? == self.count.0 {
            *proof(gpu).seen.lock() = self.count;
        } else {
            gpu.give_up(
                "it did not finish its work; a system stops work that holds the GPU for too long",
            );
        }
        gpu.check_alive()
    }

    /// Whether a proof that has been checked covers it.
    pub(in crate::gpu) fn is_proven(&self, gpu: &Gpu) -> bool {
        *proof(gpu).seen.lock() == self.count
    }

    /// Blocks until it has ended, in whatever way. A software driver crashes if the process ends
    /// while it works.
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

fn proof(gpu: &Gpu) -> &Proof {
    gpu.proof.as_ref().expect("a device outside a browser has a proof")
}
