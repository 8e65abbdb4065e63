//! Opens devices.

use opweave_kernels::{Result, Tier, error};

use super::adapter::{self, AdapterKind};
use super::connection::Gpu;
use super::device::Device;
use super::environment::{setting, switch};
use super::features;

impl Device {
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
        match shared.as_ref().filter(|device| device.gpu().probe().is_ok()) {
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
}

/// Chooses an adapter and a tier. What is not set comes from `OPWEAVE_DEVICE`, `OPWEAVE_TIER`,
/// `OPWEAVE_REQUIRE_HARDWARE`, `OPWEAVE_TUNING` and `OPWEAVE_CACHE_DIR`, and otherwise is the best there is.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeviceBuilder {
    adapter: Option<String>,
    tier: Option<Tier>,
    requires_hardware: Option<bool>,
    #[cfg(not(target_family = "wasm"))]
    disk: super::disk::Settings,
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

    /// Whether to fail with [`NoAdapter`](crate::ErrorKind::NoAdapter) where the adapter would be a
    /// software driver, as in a container that has lost its GPU.
    pub fn require_hardware(mut self, required: bool) -> Self {
        self.requires_hardware = Some(required);
        self
    }

    /// Whether the adapter is measured, and results and compiled shaders are kept on disk, as by
    /// default. Without, every process picks the same shaders, and so gives the same bits.
    #[cfg(not(target_family = "wasm"))]
    pub fn tuning(mut self, enabled: bool) -> Self {
        self.disk.is_enabled = Some(enabled);
        self
    }

    /// Keeps those in this folder, and not in `opweave` within the user's folder for caches.
    #[cfg(not(target_family = "wasm"))]
    pub fn cache_dir(mut self, folder: impl Into<std::path::PathBuf>) -> Self {
        self.disk.folder = Some(folder.into());
        self
    }

    /// Opens the device.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(self) -> Result<Device> {
        pollster::block_on(self.open_async())
    }

    /// Like [`open`](Self::open), for a browser or an async program.
    pub async fn open_async(self) -> Result<Device> {
        let highest =
            self.tier.map(Ok).or_else(|| setting("OPWEAVE_TIER").map(|name| name.parse()));
        let highest = highest
            .transpose()
            .map_err(|unknown| error!(InvalidInput, "OPWEAVE_TIER: {unknown}"))?;
        let wanted = self.adapter.or_else(|| setting("OPWEAVE_DEVICE"));
        let (mut adapter, raw) = adapter::choose(wanted.as_deref()).await?;
        if self.requires_hardware.or_else(|| switch("OPWEAVE_REQUIRE_HARDWARE")).unwrap_or(false) {
            adapter.ensure_hardware()?;
        }
        if let Some(size) = setting("OPWEAVE_SUBGROUP_SIZE") {
            adapter.expect_subgroups(subgroup_size(&size)?);
        }

        let tier = highest.map_or(adapter.tier(), |highest| highest.min(adapter.tier()));
        let required_limits = match tier {
            Tier::Baseline => wgpu::Limits::default().or_worse_values_from(&raw.limits()),
            _ => raw.limits(),
        };
        let mut descriptor = wgpu::DeviceDescriptor {
            label: Some("opweave"),
            // No shader depends on these, so they serve every tier.
            required_features: raw.features()
                & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::PIPELINE_CACHE),
            required_limits,
            // In larger blocks, a growing cache strands hundreds of megabytes.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        descriptor.required_features |= features::required(&adapter.features().capped(tier));
        if adapter.shares_memory() {
            descriptor.required_features |=
                raw.features() & wgpu::Features::MAPPABLE_PRIMARY_BUFFERS;
        }
        if cfg!(target_family = "wasm") && tier > Tier::Baseline {
            // A page's own shaders share this device, and cannot ask for features later.
            let common = wgpu::Features::SHADER_F16 | wgpu::Features::SUBGROUP;
            descriptor.required_features |= raw.features() & common;
        }
        if tier == Tier::Matrix {
            // SAFETY: the only experimental feature asked for is cooperative matrices, whose sizes
            // and types the adapter has listed.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let opened = raw.request_device(&descriptor).await;
        let (raw, queue) =
            opened.map_err(|cause| error!(Device, "cannot open {adapter}: {cause}"))?;

        let gpu = Gpu::new(raw, queue, adapter, tier);
        #[cfg(not(target_family = "wasm"))]
        let gpu = gpu.with_store(&self.disk);
        let device = Device::new(gpu);
        device.gpu().listen();
        if wanted.is_none() && device.adapter().kind() == AdapterKind::Software {
            tracing::warn!(
                "no GPU found; using the slow software driver {}",
                device.adapter().name()
            );
        }
        if device.adapter().backend() == "dx12" && device.adapter().subgroup_sizes().is_none() {
            tracing::warn!(
                "DirectX 12 offers no subgroups, so it probably compiles with the slow FXC; \
                 put dxcompiler.dll beside the program or on PATH"
            );
        }
        Ok(device)
    }
}

fn subgroup_size(text: &str) -> Result<usize> {
    let is_size = |size: &usize| size.is_power_of_two() && (4..=128).contains(size);
    text.parse().ok().filter(is_size).ok_or_else(|| {
        error!(InvalidInput, "OPWEAVE_SUBGROUP_SIZE is {text:?}, not a power of two from 4 to 128")
    })
}
