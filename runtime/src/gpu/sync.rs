//! Waits for the GPU, and collects its errors.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures_channel::oneshot;
use opweave_kernels::{Error, Result, bail, error};
use smallvec::SmallVec;

use super::{Buffer, Gpu};

/// How a future waits for the GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    /// On the calling thread, which is quickest for a caller that blocks anyway.
    #[cfg(not(target_family = "wasm"))]
    Block,
    Yield,
}

/// Outside a browser, wgpu calls back only while some thread polls the device.
#[cfg(not(target_family = "wasm"))]
#[derive(Default)]
pub(crate) struct Poller {
    requests: std::sync::OnceLock<std::sync::mpsc::Sender<Option<wgpu::SubmissionIndex>>>,
}

/// A mapping that has been asked for, of each page of a buffer.
pub(crate) struct Mapping(SmallVec<[oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>; 1]>);

impl Mapping {
    pub fn start(buffer: &Buffer, mode: wgpu::MapMode) -> Self {
        let start = |page: &wgpu::Buffer| {
            let (sender, receiver) = oneshot::channel();
            page.map_async(mode, .., move |result| drop(sender.send(result)));
            receiver
        };
        Self(buffer.pages().iter().map(start).collect())
    }

    pub async fn finished(self, gpu: &Gpu) -> Result<()> {
        for page in self.0 {
            let is_mapped = matches!(page.await, Ok(Ok(())));
            if !is_mapped {
                gpu.probe()?;
                bail!(Device, "the GPU did not hand a buffer back");
            }
        }
        gpu.check_alive()
    }
}

impl Gpu {
    /// Sees to it that the mappings which wait for `submission` finish.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn drive(
        &self,
        submission: Option<wgpu::SubmissionIndex>,
        wait: Wait,
    ) -> Result<()> {
        if wait == Wait::Block {
            self.spin(submission.as_ref());
            return sleep_until(&self.raw, submission)
                .map_err(|error| self.probe().err().unwrap_or(error));
        }
        let requests = self.poller.requests.get_or_init(|| {
            let (sender, receiver) = std::sync::mpsc::channel();
            let device = self.raw.clone();
            let serve =
                move || receiver.into_iter().for_each(|index| drop(sleep_until(&device, index)));
            // Without the thread the channel is closed, and callers poll for themselves.
            drop(std::thread::Builder::new().name("opweave-poll".into()).spawn(serve));
            sender
        });
        requests.send(submission).or_else(|unsent| sleep_until(&self.raw, unsent.0))
    }

    /// Waking a thread takes from 0.1 to 1 ms, so a short wait is a busy one. Other kinds of
    /// adapter share the processor's cores or its power.
    #[cfg(not(target_family = "wasm"))]
    fn spin(&self, submission: Option<&wgpu::SubmissionIndex>) {
        use std::time::{Duration, Instant};
        const LONGEST: Duration = Duration::from_millis(12);

        if self.adapter.kind() != super::AdapterKind::Discrete {
            return;
        }
        let (start, timeout) = (Instant::now(), Some(Duration::ZERO));
        let look = || {
            self.raw.poll(wgpu::PollType::Wait { submission_index: submission.cloned(), timeout })
        };
        while matches!(look(), Err(wgpu::PollError::Timeout)) && start.elapsed() < LONGEST {
            std::thread::yield_now();
        }
    }

    #[cfg(target_family = "wasm")]
    pub(crate) fn drive(&self, _: Option<wgpu::SubmissionIndex>, _: Wait) -> Result<()> {
        Ok(())
    }

    /// Does `work` at once, and gives its result unless wgpu reports an error in it.
    ///
    /// The guards of error scopes are not `Send`, so they are gone before anything is awaited.
    pub(crate) fn guarded<T, F: FnOnce() -> Result<T>>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let [invalid, internal, memory] =
            [Validation, Internal, OutOfMemory].map(|filter| self.raw.push_error_scope(filter));
        let result = self.check_alive().and_then(|()| work());
        let result = result.map_err(|error| self.probe().err().unwrap_or(error));
        let reports = [memory.pop(), internal.pop(), invalid.pop()];
        async move {
            for report in reports {
                report.await.map_or(Ok(()), |error| Err(convert(&error)))?;
            }
            result
        }
    }

    /// Like [`guarded`](Self::guarded), without waiting. Only a browser reports late; there, the
    /// run that uses the result fails instead.
    pub(crate) fn guarded_now<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut made = None;
        let errors = self.guarded(|| work().map(|result| made = Some(result)));
        if let Poll::Ready(result) = pin!(errors).poll(&mut Context::from_waker(Waker::noop())) {
            result?;
        }
        made.ok_or_else(|| error!(Device, "the GPU takes no data"))
    }
}

/// Without a `submission_index`, until all that has been submitted has run.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn sleep_until(
    device: &wgpu::Device,
    submission_index: Option<wgpu::SubmissionIndex>,
) -> Result<()> {
    let polled = device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
    polled.map(drop).map_err(|cause| error!(Device, "waiting for the GPU failed: {cause}"))
}

fn convert(error: &wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => error!(OutOfMemory, "the GPU is out of memory"),
        other => error!(Device, "{}", other.to_string().trim()),
    }
}
