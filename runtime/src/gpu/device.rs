//! An open GPU, and what all its sessions share.

use std::fmt;
use std::sync::Arc;

use opweave_kernels::{Result, Shader, Tier};

use super::adapter::Adapter;
use super::connection::Gpu;
use super::pipeline::Pipeline;
use super::pipeline_cache::PipelineCache;
use super::statistics::Statistics;

/// An open GPU. Clones refer to the same one, and its sessions share shaders and tensors.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    gpu: Gpu,
    pipelines: PipelineCache,
}

impl Device {
    /// The adapters of this machine, the best first.
    #[cfg(not(target_family = "wasm"))]
    pub fn adapters() -> Vec<Adapter> {
        let found = pollster::block_on(super::adapter::enumerate());
        found.into_iter().map(|(adapter, _)| adapter).collect()
    }

    /// Where adapters are looked for, and what to do on this system if a GPU is not among them.
    ///
    /// It is several lines for a person to read. The error for a machine with no adapter has it too.
    #[cfg(not(target_family = "wasm"))]
    pub fn driver_advice() -> String {
        super::advice::describe()
    }

    /// The adapter that it was opened on.
    pub fn adapter(&self) -> &Adapter {
        &self.gpu().adapter
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.gpu().capabilities.tier
    }

    /// Waits until the GPU has finished all that it has been given.
    ///
    /// Only timing needs this: a run whose outputs all stay on the device may return earlier, but
    /// whatever reads them comes after it. It fails if any of the work did not finish.
    #[cfg(not(target_family = "wasm"))]
    pub fn synchronize(&self) -> Result<()> {
        self.gpu().synchronize()
    }

    /// What has been created on the device so far.
    pub fn statistics(&self) -> Statistics {
        self.gpu().counters.read()
    }

    pub(super) fn new(gpu: Gpu) -> Self {
        #[cfg(feature = "logger")]
        crate::log::follow_environment();
        tracing::info!("using {} at the tier {}", gpu.adapter, gpu.capabilities.tier);
        Self(Arc::new(Shared { gpu, pipelines: PipelineCache::default() }))
    }

    /// For a device that the user has opened. It does not tell the shapes of its matrices.
    #[cfg(feature = "wgpu-31")]
    pub(crate) fn adopt(raw: wgpu::Device, queue: wgpu::Queue) -> Self {
        let info = raw.adapter_info();
        let adapter = Adapter::describe(&info, super::features::read(&info, raw.features(), &[]));
        let tier = adapter.tier();
        let gpu = Gpu::new(raw, queue, adapter, tier);
        #[cfg(not(target_family = "wasm"))]
        let gpu = gpu.with_store(&Default::default());
        Self::new(gpu)
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }

    /// The pipeline of each shader, which is compiled unless the device still has it.
    pub(crate) async fn pipelines(&self, shaders: &[&Shader]) -> Vec<Result<Arc<Pipeline>>> {
        self.0.pipelines.get(self.gpu(), shaders).await
    }

    /// Frees the pipelines that nobody holds, but for the most recent.
    pub(crate) fn trim_pipelines(&self) {
        self.0.pipelines.trim();
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({}, {})", self.adapter(), self.tier())
    }
}
