//! A model that is ready to run on a device.

mod builder;
mod feed;
mod options;
mod outputs;

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use opweave_kernels::registry::Registry;
use opweave_kernels::{self as kernels, Result};

pub use self::builder::SessionBuilder;
pub use self::options::RunOptions;
pub use self::outputs::Outputs;
use crate::execute::{Request, Runner};
use crate::gpu::Wait;
use crate::plan::Program;
pub use crate::plan::StepReport;
use crate::{Device, Limits, Model, Value, ValueInfo};

/// A model that is ready to run on a device.
///
/// The first run uploads the weights and compiles the shaders. A later one with the same shapes
/// replays its plan. Threads may share a session, whose runs then take turns.
pub struct Session {
    model: Model,
    device: Device,
    registry: Registry,
    optimizes: bool,
    float16_products: bool,
    /// The default of each input of the model.
    defaults: Vec<Option<kernels::Tensor>>,
    /// With the defaults folded in.
    program: Program,
    /// For runs that override a default.
    general_program: OnceLock<Result<Program>>,
    runner: async_lock::Mutex<Runner>,
    runs: AtomicU64,
}

impl Session {
    /// Opens the model at `path` on the [shared device](Device::shared).
    #[cfg(not(target_family = "wasm"))]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        Self::builder().open(path)
    }

    /// Starts a session with a device, kernels or settings of your own.
    pub fn builder() -> SessionBuilder {
        SessionBuilder::default()
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The inputs that every run must be given.
    pub fn inputs(&self) -> &[ValueInfo] {
        self.model.inputs()
    }

    /// The outputs.
    pub fn outputs(&self) -> &[ValueInfo] {
        self.model.outputs()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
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
        let inputs = feed::arrange(&self.model, &self.device, inputs)?;
        pollster::block_on(self.execute(inputs, options, Wait::Block))
    }

    /// Like [`run_with`](Self::run_with), but yields while the GPU works. It needs no particular
    /// executor. Shaders are still compiled on the calling thread.
    pub async fn run_async(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
        options: &RunOptions,
    ) -> Result<Outputs> {
        let inputs = feed::arrange(&self.model, &self.device, inputs)?;
        self.execute(inputs, options, Wait::Yield).await
    }

    /// The dispatches that a run on these inputs would make, in order.
    #[cfg(not(target_family = "wasm"))]
    pub fn explain(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Vec<StepReport>> {
        self.report(inputs, false)
    }

    /// Runs the model, and gives its dispatches with [the time](StepReport::gpu_time) of each.
    ///
    /// Timing keeps dispatches from overlapping, so their sum is a little above a plain run's.
    #[cfg(not(target_family = "wasm"))]
    pub fn profile(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Vec<StepReport>> {
        self.report(inputs, true)
    }

    #[cfg(not(target_family = "wasm"))]
    fn report(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
        is_timed: bool,
    ) -> Result<Vec<StepReport>> {
        let inputs = feed::arrange(&self.model, &self.device, inputs)?;
        let options = RunOptions::new();
        let outputs = options.select(&self.model)?;
        let request = self.request(&inputs, &outputs, &options, Wait::Block)?;
        let request = Request { is_timed, ..request };
        pollster::block_on(self.runner.lock_blocking().explain(&request))
    }

    async fn execute(
        &self,
        inputs: Vec<Option<Value>>,
        options: &RunOptions,
        wait: Wait,
    ) -> Result<Outputs> {
        let outputs = options.select(&self.model)?;
        let request = self.request(&inputs, &outputs, options, wait)?;
        let request =
            Request { earlier_runs: self.runs.fetch_add(1, Ordering::Relaxed), ..request };
        let values = self.runner.lock().await.run(&request).await?;
        Ok(Outputs::new(&self.model, outputs.iter().map(|&(position, _)| position).zip(values)))
    }

    fn request<'a>(
        &'a self,
        inputs: &'a [Option<Value>],
        outputs: &'a [(usize, bool)],
        options: &'a RunOptions,
        wait: Wait,
    ) -> Result<Request<'a>> {
        let (required, overrides) = inputs.split_at(self.inputs().len());
        let (program, inputs) = if overrides.iter().all(Option::is_none) {
            (&self.program, required)
        } else {
            let limits = &self.program.limits;
            let compile =
                || compile(&self.model, inputs.len(), &self.registry, self.optimizes, limits);
            (self.general_program.get_or_init(compile).as_ref().map_err(Clone::clone)?, inputs)
        };
        Ok(Request {
            device: &self.device,
            program,
            fuses: self.optimizes,
            float16_products: self.float16_products,
            inputs,
            declared: &self.model.0.inputs,
            defaults: &self.defaults,
            outputs,
            wait,
            interrupt: &options.interrupt,
            is_timed: false,
            earlier_runs: 0,
        })
    }
}

/// The program that takes the first `input_count` inputs of the model. The others are constants.
pub(crate) fn compile(
    model: &Model,
    input_count: usize,
    registry: &Registry,
    optimizes: bool,
    limits: &Limits,
) -> Result<Program> {
    let module = model.prepare(input_count, registry, optimizes, limits)?;
    Program::new(&module, registry, *limits)
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut session = f.debug_struct("Session");
        session.field("model", &self.model).field("device", &self.device).finish_non_exhaustive()
    }
}
