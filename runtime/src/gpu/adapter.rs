//! Lists the GPUs of a machine, and picks one.

use std::fmt;
use std::ops::RangeInclusive;

use opweave_kernels::{Error, Features, Result, Tier, ensure, error};
use opweave_macros::Named;

use super::features;

/// A GPU, or a driver that stands in for one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adapter {
    name: String,
    backend: &'static str,
    driver: String,
    kind: AdapterKind,
    features: Features,
}

/// What an [`Adapter`] is, from the most to the least preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Named)]
#[non_exhaustive]
pub enum AdapterKind {
    /// A GPU with memory of its own.
    Discrete = 0,
    /// A GPU that shares the processor's memory.
    Integrated = 1,
    /// A GPU seen from a virtual machine.
    Virtual = 2,
    /// One whose driver does not say, as in a browser.
    Other = 3,
    /// A driver that computes on the processor.
    Software = 4,
}

impl Adapter {
    pub(super) fn describe(info: &wgpu::AdapterInfo, features: Features) -> Self {
        Self {
            // A browser may keep it from the page.
            name: if info.name.is_empty() { "WebGPU".to_owned() } else { info.name.clone() },
            backend: info.backend.to_str(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            kind: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
                wgpu::DeviceType::VirtualGpu => AdapterKind::Virtual,
                wgpu::DeviceType::Cpu => AdapterKind::Software,
                wgpu::DeviceType::Other => AdapterKind::Other,
            },
            features,
        }
    }

    /// The name that its driver gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The graphics interface that reaches it: `vulkan`, `metal`, `dx12` or `webgpu`.
    pub fn backend(&self) -> &str {
        self.backend
    }

    /// The name and version of its driver.
    pub fn driver(&self) -> &str {
        &self.driver
    }

    /// What it is.
    pub fn kind(&self) -> AdapterKind {
        self.kind
    }

    /// The highest tier that it supports.
    pub fn tier(&self) -> Tier {
        if self.features.matrices().is_some() { Tier::Matrix } else { Tier::Native }
    }

    /// The sizes that its subgroups can have, if shaders can use them.
    pub fn subgroup_sizes(&self) -> Option<RangeInclusive<usize>> {
        self.features.subgroups.map(|subgroups| subgroups.min..=subgroups.max)
    }

    /// Whether shaders can use the type `f16`. Models in `float16` run without it too.
    pub fn has_f16(&self) -> bool {
        self.features.f16
    }

    /// Whether shaders can compute in `float64`. Without, the host does.
    pub fn has_f64(&self) -> bool {
        self.features.f64
    }

    /// The rows, columns and depth of each cooperative matrix that multiplies `f16` and sums in
    /// `f32`. Only square ones are used.
    pub fn matrix_shapes(&self) -> Vec<[usize; 3]> {
        self.features.matrix_shapes.iter().collect()
    }

    pub(crate) fn ensure_hardware(&self) -> Result<()> {
        ensure!(
            self.kind != AdapterKind::Software,
            NoAdapter,
            "hardware is required, but the adapter is the software driver {}",
            self.name
        );
        Ok(())
    }

    pub(super) fn features(&self) -> Features {
        self.features
    }

    /// Whether its memory is the host's. On DirectX 12 that has not been tried.
    pub(super) fn shares_memory(&self) -> bool {
        matches!(self.kind, AdapterKind::Integrated | AdapterKind::Software)
            && ["vulkan", "metal"].contains(&self.backend)
    }

    /// Has tiles cut for subgroups of `size`.
    pub(super) fn expect_subgroups(&mut self, size: usize) {
        if let Some(subgroups) = &mut self.features.subgroups {
            subgroups.expected = size;
        }
    }

    /// No graphics interface tells this. Until it is measured, it is a guess from the kind of adapter.
    pub(super) fn compute_units(&self) -> usize {
        match self.kind {
            AdapterKind::Discrete | AdapterKind::Virtual => 132,
            AdapterKind::Integrated | AdapterKind::Other => 16,
            AdapterKind::Software => 4,
        }
    }

    /// The operations that a slow adapter of this kind does in about a quarter of a second.
    pub(crate) fn work_per_submission(&self) -> u64 {
        match self.kind {
            AdapterKind::Discrete | AdapterKind::Virtual => 500_000_000_000,
            AdapterKind::Integrated | AdapterKind::Other => 25_000_000_000,
            AdapterKind::Software => 250_000_000,
        }
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.name, self.backend, self.kind)
    }
}

/// Every adapter, the best first.
pub(super) async fn enumerate() -> Vec<(Adapter, wgpu::Adapter)> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    descriptor.flags = wgpu::InstanceFlags::empty().with_env();
    let found = offered(&wgpu::Instance::new(descriptor)).await;
    let describe = |raw: wgpu::Adapter| {
        let info = raw.get_info();
        let features = features::read(&info, raw.features(), &raw.cooperative_matrix_properties());
        (Adapter::describe(&info, features), raw)
    };
    let mut adapters: Vec<_> = found.into_iter().map(describe).collect();
    adapters.sort_by_key(|(adapter, _)| (adapter.kind, std::cmp::Reverse(adapter.tier())));
    adapters
}

async fn offered(instance: &wgpu::Instance) -> Vec<wgpu::Adapter> {
    if !cfg!(target_family = "wasm") {
        return instance.enumerate_adapters(wgpu::Backends::all()).await;
    }
    // A browser shows one adapter, and by default the one that saves a laptop's battery.
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    instance.request_adapter(&options).await.into_iter().collect()
}

/// The adapter at the position `wanted`, else the best whose description contains it, else the best.
pub(super) async fn choose(wanted: Option<&str>) -> Result<(Adapter, wgpu::Adapter)> {
    let mut adapters = enumerate().await;
    if adapters.is_empty() {
        return Err(none_found());
    }
    let Some(wanted) = wanted else { return Ok(adapters.swap_remove(0)) };
    let names: Vec<_> = adapters.iter().map(|(adapter, _)| adapter.to_string()).collect();
    let by_position = wanted.parse().ok().filter(|&position: &usize| position < names.len());
    // A single digit is a position, although some name is bound to contain it.
    let is_position = wanted.len() == 1 && wanted.parse::<usize>().is_ok();
    let contains =
        |name: &String| !is_position && name.to_lowercase().contains(&wanted.to_lowercase());
    let position = by_position.or_else(|| names.iter().position(contains));
    let position = position.ok_or_else(|| {
        error!(NoAdapter, "no adapter matches {wanted:?}; the adapters are {}", names.join("; "))
    })?;
    Ok(adapters.swap_remove(position))
}

#[cfg(not(target_family = "wasm"))]
fn none_found() -> Error {
    error!(NoAdapter, "no GPU adapter was found; {}", super::advice::describe())
}

#[cfg(target_family = "wasm")]
fn none_found() -> Error {
    error!(
        NoAdapter,
        "this browser has WebGPU but offers no adapter; check that hardware acceleration is on"
    )
}
