//! An open GPU, and what all its sessions share.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use opweave_kernels::{Capabilities, Result, Tier, error};

use super::adapter::{self, Adapter, AdapterKind};
use super::pipeline::Pipelines;
#[cfg(not(target_family = "wasm"))]
use super::sync::Poller;

/// An open GPU. Clones refer to the same one, and its sessions share shaders and tensors.
#[derive(Clone)]
pub struct Device(Arc<Gpu>);

pub(crate) struct Gpu {
    pub(crate) raw: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) adapter: Adapter,
    pub capabilities: Capabilities,
    /// What the offset of each dispatch's uniforms is a multiple of.
    pub uniform_alignment: usize,
    pub(crate) pipelines: Pipelines,
    #[cfg(not(target_family = "wasm"))]
    pub(crate) poller: Poller,
    pub(crate) counters: Arc<Counters>,
    /// Why the device was lost.
    lost: Arc<OnceLock<String>>,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub pipelines: AtomicU64,
    pub buffers: AtomicU64,
    pub bind_groups: AtomicU64,
    pub bytes: AtomicU64,
    /// All that has been uploaded into new buffers.
    pub uploaded: AtomicU64,
}

impl Device {
    /// The adapters of this machine, the best first.
    #[cfg(not(target_family = "wasm"))]
    pub fn adapters() -> Vec<Adapter> {
        pollster::block_on(adapter::enumerate()).into_iter().map(|(adapter, _)| adapter).collect()
    }

    /// The device that sessions use by default. It is opened at the first call, as
    /// [`DeviceBuilder::open`] would, and again after it has been lost.
    #[cfg(not(target_family = "wasm"))]
    pub fn shared() -> Result<Self> {
        pollster::block_on(Self::shared_async())
    }

    #[cfg(not(target_family = "wasm"))]
    pub(crate) async fn shared_async() -> Result<Self> {
        static SHARED: async_lock::Mutex<Option<Device>> = async_lock::Mutex::new(None);
        let mut shared = SHARED.lock().await;
        match shared.as_ref().filter(|device| device.0.probe().is_ok()) {
            Some(device) => Ok(device.clone()),
            None => Ok(shared.insert(Self::builder().open_async().await?).clone()),
        }
    }

    /// A browser's objects belong to one thread, so there is no process-wide device.
    #[cfg(target_family = "wasm")]
    pub(crate) async fn shared_async() -> Result<Self> {
        Self::builder().open_async().await
    }

    /// Starts choosing a device of your own.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }

    /// The adapter that it was opened on.
    pub fn adapter(&self) -> &Adapter {
        &self.0.adapter
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.0.capabilities.tier
    }

    /// Waits until the GPU has finished all that it has been given.
    ///
    /// Only timing needs this: a run whose outputs all stay on the device may return earlier, but
    /// whatever reads them comes after it.
    #[cfg(not(target_family = "wasm"))]
    pub fn synchronize(&self) -> Result<()> {
        self.0.drive(None, super::Wait::Block)?;
        self.0.check_alive()
    }

    /// What has been created on the device so far.
    pub fn statistics(&self) -> Statistics {
        let Counters { pipelines, buffers, bind_groups, bytes, .. } = &*self.0.counters;
        let [pipelines, buffers, bind_groups, bytes] =
            [pipelines, buffers, bind_groups, bytes].map(|counter| counter.load(Ordering::Relaxed));
        Statistics { pipelines, buffers, bind_groups, bytes }
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.0
    }

    pub(crate) fn wrap(
        raw: wgpu::Device,
        queue: wgpu::Queue,
        adapter: Adapter,
        tier: Tier,
    ) -> Self {
        /// More would only lengthen shaders.
        const MAX_BINDINGS: u32 = 16;

        #[cfg(feature = "logger")]
        crate::log::follow_environment();
        let limits = raw.limits();
        let largest = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        // The pages of a buffer that was made elsewhere are bound at offsets.
        let page_alignment = u64::from(limits.min_storage_buffer_offset_alignment.max(32));
        let capabilities = Capabilities {
            tier,
            storage_buffers: limits.max_storage_buffers_per_shader_stage.min(MAX_BINDINGS) as usize,
            workgroup_memory: limits.max_compute_workgroup_storage_size as usize,
            binding_size: largest - largest % page_alignment,
            compute_units: adapter.compute_units(),
            matrices: adapter.matrices().filter(|_| tier == Tier::Matrix),
            float16_products: false,
        };
        tracing::info!("using {adapter} at the tier {tier}");
        let uniform_alignment = limits.min_uniform_buffer_offset_alignment.max(16) as usize;
        let (pipelines, counters, lost) = Default::default();
        Self(Arc::new(Gpu {
            raw,
            queue,
            adapter,
            capabilities,
            uniform_alignment,
            pipelines,
            #[cfg(not(target_family = "wasm"))]
            poller: Poller::default(),
            counters,
            lost,
        }))
    }
}

impl Gpu {
    pub fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(error!(Device, "the GPU was lost: {cause}")))
    }

    /// Like [`check_alive`](Self::check_alive), but polls first: only then does wgpu report a loss.
    pub(crate) fn probe(&self) -> Result<()> {
        drop(self.raw.poll(wgpu::PollType::Poll));
        self.check_alive()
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

/// Chooses an adapter and a tier. What is not set comes from `OPWEAVE_DEVICE` and `OPWEAVE_TIER`,
/// and otherwise is the best there is.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeviceBuilder {
    adapter: Option<String>,
    tier: Option<Tier>,
}

impl DeviceBuilder {
    /// Picks the adapter by its position in [`Device::adapters`], or by part of its name, backend
    /// or kind in any case.
    pub fn adapter(mut self, wanted: impl Into<String>) -> Self {
        self.adapter = Some(wanted.into());
        self
    }

    /// Uses no tier above this one.
    pub fn tier(mut self, highest: Tier) -> Self {
        self.tier = Some(highest);
        self
    }

    /// Opens the device.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(self) -> Result<Device> {
        pollster::block_on(self.open_async())
    }

    /// Like [`open`](Self::open), for a browser or an async program.
    pub async fn open_async(self) -> Result<Device> {
        let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let highest =
            self.tier.map(Ok).or_else(|| setting("OPWEAVE_TIER").map(|name| name.parse()));
        let highest = highest
            .transpose()
            .map_err(|unknown| error!(InvalidInput, "OPWEAVE_TIER: {unknown}"))?;
        let wanted = self.adapter.or_else(|| setting("OPWEAVE_DEVICE"));
        let (adapter, raw) = adapter::choose(wanted.as_deref()).await?;

        let tier = highest.map_or(adapter.tier(), |highest| highest.min(adapter.tier()));
        let required_limits = match tier {
            Tier::Baseline => wgpu::Limits::default().or_worse_values_from(&raw.limits()),
            _ => raw.limits(),
        };
        let mut descriptor = wgpu::DeviceDescriptor {
            label: Some("opweave"),
            // No shader depends on it: it serves profiles at every tier.
            required_features: raw.features() & wgpu::Features::TIMESTAMP_QUERY,
            required_limits,
            ..Default::default()
        };
        if cfg!(target_family = "wasm") && tier > Tier::Baseline {
            // A page's own shaders share this device, and cannot ask for features later.
            let common = wgpu::Features::SHADER_F16 | wgpu::Features::SUBGROUP;
            descriptor.required_features |= raw.features() & common;
        }
        if tier == Tier::Matrix {
            descriptor.required_features |= adapter::MATRIX_FEATURES;
            // SAFETY: the only experimental feature asked for is cooperative matrices, whose sizes
            // and types the adapter has listed.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let opened = raw.request_device(&descriptor).await;
        let (raw, queue) =
            opened.map_err(|cause| error!(Device, "cannot open {adapter}: {cause}"))?;

        let device = Device::wrap(raw, queue, adapter, tier);
        let lost = device.0.lost.clone();
        device.0.raw.set_device_lost_callback(move |reason, message| {
            drop(lost.set(if message.is_empty() { format!("{reason:?}") } else { message }));
        });
        // wgpu's own handler panics. The calls that can fail report their errors themselves.
        device.0.raw.on_uncaptured_error(Arc::new(|error| tracing::error!("{error}")));
        if wanted.is_none() && device.adapter().kind() == AdapterKind::Software {
            tracing::warn!(
                "no GPU found; using the slow software driver {}",
                device.adapter().name()
            );
        }
        Ok(device)
    }
}

/// Counts of what a [`Device`] has created. A run that only replays a plan changes none of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics {
    pipelines: u64,
    buffers: u64,
    bind_groups: u64,
    bytes: u64,
}

impl Statistics {
    /// Shaders compiled.
    pub fn pipelines_created(&self) -> u64 {
        self.pipelines
    }

    /// Buffers created, freed or not.
    pub fn buffers_created(&self) -> u64 {
        self.buffers
    }

    /// Bind groups created, freed or not.
    pub fn bind_groups_created(&self) -> u64 {
        self.bind_groups
    }

    /// The bytes of the buffers that exist now.
    pub fn allocated_bytes(&self) -> u64 {
        self.bytes
    }
}
