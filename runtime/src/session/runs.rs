//! A session, and its runs.

use std::fmt;

use opweave_kernels::Result;

use super::feed;
use super::options::RunOptions;
use super::outputs::Outputs;
use super::planners::Planners;
use crate::execute::{Executor, Meter, Request};
use crate::gpu::{Device, Wait};
use crate::graph::ValueInfo;
use crate::model::Model;
use crate::plan::Wanted;
use crate::tensor::Value;

/// A model that is ready to run on a device.
///
/// The first run uploads the weights and compiles the shaders. A later one with the same shapes
/// replays its plan. Threads may share a session: up to four of their runs use the GPU at once,
/// with one copy of the weights.
pub struct Session {
    pub(crate) planners: Planners,
    pub(super) executor: Executor,
}

impl Session {
    /// The model.
    pub fn model(&self) -> &Model {
        self.planners.model()
    }

    /// The inputs that every run must be given.
    pub fn inputs(&self) -> &[ValueInfo] {
        self.model().inputs()
    }

    /// The outputs.
    pub fn outputs(&self) -> &[ValueInfo] {
        self.model().outputs()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.executor.device()
    }

    /// Runs the model on named inputs, and gives all its outputs in host memory.
    #[cfg(not(target_family = "wasm"))]
    pub fn run(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Outputs> {
        self.run_with(inputs, &RunOptions::new())
    }

    /// Like [`run`](Self::run), with a choice of outputs and of where they end up.
    #[cfg(not(target_family = "wasm"))]
    pub fn run_with(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
        options: &RunOptions,
    ) -> Result<Outputs> {
        let inputs = feed::arrange(self.model(), self.device(), inputs)?;
        pollster::block_on(self.execute(inputs, options, Wait::Block, &mut Meter::default()))
    }

    /// Like [`run_with`](Self::run_with), but yields while the GPU works. It needs no particular
    /// executor. The calling thread still blocks while shaders are compiled. A run that waits for
    /// others notices a cancellation only when its turn comes; dropping the future ends it at once.
    pub async fn run_async(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
        options: &RunOptions,
    ) -> Result<Outputs> {
        let inputs = feed::arrange(self.model(), self.device(), inputs)?;
        self.execute(inputs, options, Wait::Yield, &mut Meter::default()).await
    }

    /// Frees the GPU memory that runs work in. The weights, the plans and the shaders stay, so the
    /// next run only allocates again. A run that is going on frees its part when it is done with it.
    ///
    /// Without this, memory is given back once 100 runs in a row have needed far less.
    pub fn release_memory(&self) {
        self.executor.release_memory();
    }

    pub(super) async fn execute(
        &self,
        inputs: Vec<Option<Value>>,
        options: &RunOptions,
        wait: Wait,
        meter: &mut Meter,
    ) -> Result<Outputs> {
        let outputs = options.select(self.model())?;
        let request = self.request(&inputs, &outputs, options, wait)?;
        let values = self.executor.run(&request, meter).await?;
        Ok(Outputs::new(self.model(), outputs.iter().map(|wanted| wanted.position).zip(values)))
    }

    pub(super) fn request<'a>(
        &'a self,
        inputs: &'a [Option<Value>],
        outputs: &'a [Wanted],
        options: &'a RunOptions,
        wait: Wait,
    ) -> Result<Request<'a>> {
        let (planner, inputs) = self.planners.choose(inputs)?;
        let (declared, interrupt) = (&self.model().0.inputs, &options.interrupt);
        Ok(Request { planner, inputs, declared, outputs, wait, interrupt, deferred: None })
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut session = f.debug_struct("Session");
        session.field("model", self.model()).field("device", self.device()).finish_non_exhaustive()
    }
}
