//! Sets a session up.

use opweave_kernels::registry::Registry;
use opweave_kernels::{Capabilities, Kernel, Result};

use super::planners::{Planners, Recipe};
use super::runs::Session;
use crate::execute::Executor;
use crate::gpu::{AdapterKind, Device, THREADS};
use crate::graph::Limits;
use crate::model::Model;
use crate::plan::Settings;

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
}

/// The settings of a [`Session`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SessionBuilder {
    device: Option<Device>,
    kernels: Vec<Kernel>,
    limits: Option<Limits>,
    optimizes: bool,
    float16_products: bool,
    pub(crate) guards_writes: bool,
    #[cfg(not(target_family = "wasm"))]
    extra_outputs: Vec<String>,
    #[cfg(not(target_family = "wasm"))]
    float32_nodes: Vec<String>,
    #[cfg(not(target_family = "wasm"))]
    compiles_ahead: Option<bool>,
}

impl Default for SessionBuilder {
    fn default() -> Self {
        Self {
            device: None,
            kernels: Vec::new(),
            limits: None,
            optimizes: true,
            float16_products: false,
            guards_writes: false,
            #[cfg(not(target_family = "wasm"))]
            extra_outputs: Vec::new(),
            #[cfg(not(target_family = "wasm"))]
            float32_nodes: Vec::new(),
            #[cfg(not(target_family = "wasm"))]
            compiles_ahead: None,
        }
    }
}

impl SessionBuilder {
    /// Runs on `device` instead of the shared one.
    pub fn device(mut self, device: Device) -> Self {
        self.device = Some(device);
        self
    }

    /// Adds a kernel of your own: `f::KERNEL` for a function `f` marked [`#[kernel]`](macro@crate::kernel).
    /// It takes precedence over a built-in one.
    pub fn kernel(mut self, kernel: Kernel) -> Self {
        self.kernels.push(kernel);
        self
    }

    /// Replaces the limits that the model was read under. Those on nesting and nodes are checked
    /// while reading, so they count only for [`open`](Self::open).
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = Some(limits);
        self
    }

    /// Whether graphs are rewritten and steps are fused, as by default. Without, every node runs on
    /// its own, which is slow, and helps to find the one that is at fault.
    pub fn optimize(mut self, enabled: bool) -> Self {
        self.optimizes = enabled;
        self
    }

    /// Lets the matrix products, convolutions and attention of a `float32` model round their operands
    /// to `float16`, and so use the cooperative matrices of the [tier](crate::Tier) `matrix`.
    ///
    /// Sums and results stay `float32`. Expect errors near 1e-3, and infinity from any operand above
    /// 65,504. It is off by default, and has no effect at other tiers.
    pub fn float16_products(mut self, allowed: bool) -> Self {
        self.float16_products = allowed;
        self
    }

    /// Makes the value `name` of the main graph an output too, after the model's own.
    ///
    /// The value is then stored, so the nodes around it may fuse less.
    #[cfg(not(target_family = "wasm"))]
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.extra_outputs.push(name.into());
        self
    }

    /// Computes the node `name` in `float32`, where the model has `float16` or `bfloat16`.
    ///
    /// Its results stay `float32` on their way to other such nodes, and are narrowed again for all
    /// the rest. A node without a name goes by that of its first output. One that holds graphs, or
    /// calls a function, stands for the nodes within. [`Check`](crate::check::Check) tells which to name.
    #[cfg(not(target_family = "wasm"))]
    pub fn keep_in_float32(mut self, name: impl Into<String>) -> Self {
        self.float32_nodes.push(name.into());
        self
    }

    /// Whether, once the sizes of its inputs have varied, the session compiles the shaders for
    /// nearby sizes in the background, so that later runs need not wait for them. A run that reads
    /// values back then also has its later plans made on another thread.
    ///
    /// It is on by default, except on a software driver, whose runs need the same cores. A session
    /// with [kernels](Self::kernel) of your own never does, since it would call them unasked.
    #[cfg(not(target_family = "wasm"))]
    pub fn compile_ahead(mut self, enabled: bool) -> Self {
        self.compiles_ahead = Some(enabled);
        self
    }

    /// Makes a session of the model at `path`.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(self, path: impl AsRef<std::path::Path>) -> Result<Session> {
        let read = || Model::open_with(&path, self.limits.unwrap_or_default());
        // Opening a GPU takes about as long. If that fails, `build` will say so.
        let model = match self.device {
            Some(_) => read(),
            None => crate::gpu::side_by_side(Device::shared, read).1,
        };
        self.build(model?)
    }

    /// Makes a session of `model`. The error lists every unsupported operator at once.
    #[cfg(not(target_family = "wasm"))]
    pub fn build(self, model: Model) -> Result<Session> {
        pollster::block_on(self.build_async(model))
    }

    /// Like [`build`](Self::build), for a browser or an async program.
    pub async fn build_async(self, model: Model) -> Result<Session> {
        #[cfg(not(target_family = "wasm"))]
        let model = model.edited(&self.extra_outputs, &self.float32_nodes)?;
        let registry = Registry::new(&self.kernels);
        let limits = self.limits.unwrap_or(model.0.limits);
        let recipe = Recipe { model, registry, optimizes: self.optimizes, limits };
        // A fault of the model is reported even where there is no GPU.
        let program = recipe.program(recipe.model.inputs().len())?;
        let device = match self.device {
            Some(device) => device,
            None => Device::shared_async().await?,
        };
        let gpu = device.gpu();
        let (float16_products, guards_writes) = (self.float16_products, self.guards_writes);
        let settings = Settings {
            capabilities: Capabilities {
                float16_products,
                guards_writes,
                ..gpu.capabilities.clone()
            },
            fuses: self.optimizes,
            uniform_alignment: gpu.uniform_alignment,
            batch_work: device.adapter().work_per_submission(),
            has_watchdog: device.adapter().kind() != AdapterKind::Software,
            threads: THREADS,
        };
        #[cfg(not(target_family = "wasm"))]
        let settings = crate::tune::adapt(settings, &device).await;
        let planners = Planners::new(recipe, program, settings);
        let executor = Executor::new(device);
        #[cfg(not(target_family = "wasm"))]
        let executor = {
            let is_hardware = executor.device().adapter().kind() != AdapterKind::Software;
            let wanted = self.compiles_ahead.unwrap_or(is_hardware);
            executor.compiling_ahead(wanted && self.kernels.is_empty())
        };
        Ok(Session { planners, executor })
    }
}
