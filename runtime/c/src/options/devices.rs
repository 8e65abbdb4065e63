//! The adapters of this machine, as ONNX Runtime's devices and as those of `opweave.h`.

use std::ffi::{CStr, CString, c_int};
use std::sync::LazyLock;

use opweave::Device;
use opweave::ort::ProviderOptions;
use ort_sys::{OrtEpDevice, OrtHardwareDevice, OrtHardwareDeviceType};

use super::pairs::Pairs;
use super::providers::{self, CPU, WEBGPU};
use super::session::SessionOptions;
use crate::boundary::{Array, Buffer, Names, Opaque, Out, Result, c_string, invalid, require};
use crate::environment::Environment;
use crate::memory::{Allocator, BuiltinAllocator, MemoryInfo};

/// WebGPU's provider on each adapter, the best first, and then the CPU's.
static DEVICES: LazyLock<Vec<&'static EpDevice>> = LazyLock::new(|| {
    let gpus = Device::adapters().into_iter().enumerate().map(EpDevice::of_adapter);
    gpus.chain([EpDevice::of_cpu()]).map(|device| &*Box::leak(Box::new(device))).collect()
});

/// `opweave_adapter`.
pub struct Adapter {
    adapter: opweave::Adapter,
    name: CString,
    backend: CString,
    driver: CString,
}

impl Opaque<Self> for Adapter {}

impl Adapter {
    pub fn new(adapter: opweave::Adapter) -> Self {
        let [name, backend, driver] =
            [adapter.name(), adapter.backend(), adapter.driver()].map(c_string);
        Self { adapter, name, backend, driver }
    }

    pub fn count() -> usize {
        DEVICES.len() - 1
    }

    pub fn at(index: usize) -> Result<&'static Self> {
        let adapter = DEVICES.get(index).and_then(|device| device.adapter.as_ref());
        adapter.ok_or_else(|| invalid!("the index {index} is not below {}", Self::count()))
    }

    pub fn name(&self) -> &CStr {
        &self.name
    }

    pub fn backend(&self) -> &CStr {
        &self.backend
    }

    pub fn driver(&self) -> &CStr {
        &self.driver
    }

    pub fn kind(&self) -> c_int {
        self.adapter.kind().number()
    }

    pub fn tier(&self) -> c_int {
        self.adapter.tier().number()
    }
}

/// A provider on one device. It is also that device's `OrtHardwareDevice`.
pub struct EpDevice {
    provider: CString,
    adapter: Option<Adapter>,
    position: u32,
    options: Pairs,
    provider_metadata: Pairs,
    metadata: Pairs,
    memory: MemoryInfo,
}

impl Opaque<OrtEpDevice> for EpDevice {}
impl Opaque<OrtHardwareDevice> for EpDevice {}

impl EpDevice {
    fn of_cpu() -> Self {
        Self {
            provider: c_string(CPU),
            adapter: None,
            position: 0,
            options: Pairs::default(),
            provider_metadata: Pairs::from_iter([("version", env!("CARGO_PKG_VERSION"))]),
            metadata: Pairs::default(),
            memory: MemoryInfo::HOST,
        }
    }

    fn of_adapter((position, adapter): (usize, opweave::Adapter)) -> Self {
        let mut options = Pairs::default();
        // Without options, a session is on the shared device.
        if position > 0 || std::env::var_os("OPWEAVE_DEVICE").is_some() {
            options.set("adapter", &position.to_string());
        }
        Self {
            provider: c_string(WEBGPU),
            position: position as u32,
            metadata: Pairs::from_iter([
                ("Description", adapter.name()),
                ("backend", adapter.backend()),
                ("kind", adapter.kind().as_str()),
            ]),
            memory: MemoryInfo::of_gpu(ProviderOptions::parse(options.iter()).unwrap_or_default()),
            adapter: Some(Adapter::new(adapter)),
            options,
            ..Self::of_cpu()
        }
    }

    pub fn provider(&self) -> &CStr {
        &self.provider
    }

    pub fn provider_vendor(&self) -> &CStr {
        c"opweave"
    }

    pub fn provider_metadata(&self) -> &Pairs {
        &self.provider_metadata
    }

    pub fn options(&self) -> &Pairs {
        &self.options
    }

    pub fn hardware(&self) -> &Self {
        self
    }

    pub fn hardware_type(&self) -> c_int {
        let kind = match self.adapter {
            Some(_) => OrtHardwareDeviceType::OrtHardwareDeviceType_GPU,
            None => OrtHardwareDeviceType::OrtHardwareDeviceType_CPU,
        };
        kind as c_int
    }

    pub fn vendor(&self) -> &CStr {
        c""
    }

    pub fn vendor_id(&self) -> u32 {
        0
    }

    pub fn position(&self) -> u32 {
        self.position
    }

    pub fn metadata(&self) -> &Pairs {
        &self.metadata
    }

    /// The type 0 is the device's own memory, and any other is on the host.
    pub fn memory(&self, memory_type: c_int) -> &MemoryInfo {
        if memory_type == 0 { &self.memory } else { MemoryInfo::host() }
    }
}

pub fn list(
    _: &Environment,
    devices: Out<*const *const OrtEpDevice>,
    len: Out<usize>,
) -> Result<()> {
    devices.set(DEVICES.as_ptr().cast::<*const OrtEpDevice>())?;
    len.set(DEVICES.len())
}

pub fn count(_: &Environment) -> usize {
    DEVICES.len()
}

pub fn list_hardware(
    _: &Environment,
    devices: Buffer<*const OrtHardwareDevice>,
    capacity: usize,
) -> Result<()> {
    let all: Vec<_> = DEVICES.iter().map(|&device| std::ptr::from_ref(device).cast()).collect();
    devices.write(capacity, &all)
}

/// A session uses one device: the first.
pub fn append(
    options: &mut SessionOptions,
    _: &Environment,
    devices: Array<*const OrtEpDevice>,
    device_count: usize,
    keys: Names,
    values: Names,
    len: usize,
) -> Result<()> {
    let devices = devices.each::<&EpDevice>(device_count)?;
    require!(!devices.is_empty(), "expected at least one device");
    let given = Pairs::from_arrays(keys, values, len)?;
    let settings = devices[0].options.iter().chain(given.iter()).collect();
    providers::append(options, &devices[0].provider.to_string_lossy(), &settings)
}

pub fn shared_allocator(_: &Environment, memory: &MemoryInfo) -> Allocator {
    BuiltinAllocator::shared(memory)
}

pub fn create_shared_allocator(
    _: &Environment,
    device: &EpDevice,
    memory_type: c_int,
    _allocator_type: c_int,
    _: Option<&Pairs>,
    out: Option<Out<*mut ort_sys::OrtAllocator>>,
) -> Result<()> {
    out.map_or(Ok(()), |out| out.set(BuiltinAllocator::shared(device.memory(memory_type))))
}
