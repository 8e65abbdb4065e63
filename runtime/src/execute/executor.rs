//! Runs the requests of one session, several at once.

use std::sync::atomic::Ordering;

use opweave_kernels::{ErrorKind, Result};
use parking_lot::Mutex;

#[cfg(not(target_family = "wasm"))]
use super::ahead::Ahead;
use super::feed::Feed;
use super::growing::{BackOff, Growth};
use super::report::Meter;
use super::request::Request;
use super::resources::Resources;
use super::run::{Run, Stop};
use crate::gpu::Device;
use crate::tensor::Value;

pub(crate) struct Executor {
    /// Before the resources, which free the pipelines that nobody holds.
    #[cfg(not(target_family = "wasm"))]
    pub ahead: Option<Ahead>,
    resources: Resources,
    back_off: Mutex<BackOff>,
}

impl Executor {
    pub fn new(device: Device) -> Self {
        Self {
            #[cfg(not(target_family = "wasm"))]
            ahead: None,
            resources: Resources::new(device),
            back_off: Mutex::default(),
        }
    }

    /// If `wanted`, it compiles in the background for sizes near those of its runs.
    #[cfg(not(target_family = "wasm"))]
    pub fn compiling_ahead(self, wanted: bool) -> Self {
        Self { ahead: wanted.then(|| Ahead::new(self.device().clone())), ..self }
    }

    pub fn device(&self) -> &Device {
        &self.resources.device
    }

    /// Gives the outputs that the request names, in its order.
    pub async fn run(&self, request: &Request<'_>, meter: &mut Meter) -> Result<Vec<Value>> {
        let number = self.resources.runs.fetch_add(1, Ordering::Relaxed);
        let mut growth = self.back_off.lock().growth(number);
        loop {
            let feed = Feed::new(request, number, growth)?;
            let run = Run::new(&self.resources, request, &feed, number, meter);
            #[cfg(not(target_family = "wasm"))]
            let run = run.planning_ahead(self.ahead.is_some());
            growth = match run.complete().await {
                Ok(outputs) => {
                    #[cfg(not(target_family = "wasm"))]
                    self.ahead.iter().for_each(|ahead| ahead.note(request.planner, &feed));
                    return Ok(outputs);
                }
                Err(stop) if !feed.appends() => return Err(stop.into()),
                Err(Stop::CannotAppend(_)) if growth == Growth::Assumed => {
                    self.back_off.lock().after_miss(number)
                }
                Err(Stop::Failed(error)) if error.kind() != ErrorKind::OutOfMemory => {
                    return Err(error);
                }
                // Headroom can double a cache, which may fit the limits without it.
                Err(_) => self.back_off.lock().after_failure(number),
            };
        }
    }

    /// Does what a run would before its first dispatch. Tells whether its plan is a new one.
    #[cfg(not(target_family = "wasm"))]
    pub async fn prepare(&self, request: &Request<'_>) -> Result<bool> {
        let number = self.resources.runs.load(Ordering::Relaxed);
        let (feed, meter) = (Feed::new(request, number, Growth::None)?, &mut Meter::default());
        Run::new(&self.resources, request, &feed, number, meter).prepare().await
    }

    /// A run that does not count, and so leaves a seeded series of random numbers where it is.
    #[cfg(not(target_family = "wasm"))]
    pub async fn rehearse(&self, request: &Request<'_>) -> Result<()> {
        let number = self.resources.runs.load(Ordering::Relaxed);
        let (feed, meter) = (Feed::new(request, number, Growth::None)?, &mut Meter::default());
        Ok(Run::new(&self.resources, request, &feed, number, meter).complete().await.map(drop)?)
    }

    /// Plans a run and describes its dispatches, with their times on the GPU if `is_timed`.
    #[cfg(not(target_family = "wasm"))]
    pub async fn explain(
        &self,
        request: &Request<'_>,
        is_timed: bool,
        meter: &mut Meter,
    ) -> Result<Vec<crate::plan::StepReport>> {
        let number = self.resources.runs.load(Ordering::Relaxed);
        let feed = Feed::new(request, number, Growth::None)?;
        Ok(Run::new(&self.resources, request, &feed, number, meter).explain(is_timed).await?)
    }

    pub fn release_memory(&self) {
        self.resources.release();
    }
}
