//! `OrtMemoryInfo`: a kind of memory, on the host or on a GPU.

use std::borrow::Cow;
use std::ffi::{CStr, c_int};

use opweave::Device;
use opweave::ort::ProviderOptions;
use ort_sys::{OrtAllocatorType, OrtMemoryInfo};

use crate::boundary::{Opaque, Out, Result, require, stop_releasing_at_exit};

const ON_A_GPU: [&CStr; 7] =
    [c"WebGPU_Buf", c"WebGPU_Buffer", c"Cuda", c"DML", c"Hip", c"Cann", c"OpenVINO_GPU"];
const ON_THE_HOST: [&CStr; 7] = [
    c"Cpu",
    c"CpuAligned4K",
    c"CudaPinned",
    c"HipPinned",
    c"CannPinned",
    c"OpenVINO_CPU",
    c"QnnHtpShared",
];

/// The numbers of `OrtMemoryInfoDeviceType`.
const CPU: c_int = 0;
const GPU: c_int = 1;
/// Of both `OrtMemType` and `OrtDeviceMemoryType`. All their other values mean the host.
const DEFAULT: c_int = 0;

#[derive(Clone, PartialEq)]
pub struct MemoryInfo {
    name: Cow<'static, CStr>,
    allocator_type: c_int,
    id: c_int,
    mem_type: c_int,
    device_type: c_int,
    device_mem_type: c_int,
    vendor_id: u32,
    /// The GPU, where it is that of a session or of an `OrtEpDevice`. Otherwise `id` chooses it.
    gpu: Option<ProviderOptions>,
}

impl Opaque<OrtMemoryInfo> for MemoryInfo {}

impl MemoryInfo {
    pub const HOST: Self = Self {
        name: Cow::Borrowed(c"Cpu"),
        allocator_type: OrtAllocatorType::OrtDeviceAllocator as c_int,
        id: 0,
        mem_type: DEFAULT,
        device_type: CPU,
        device_mem_type: DEFAULT,
        vendor_id: 0,
        gpu: None,
    };

    pub fn host() -> &'static Self {
        static HOST: MemoryInfo = MemoryInfo::HOST;
        &HOST
    }

    pub fn of_gpu(gpu: ProviderOptions) -> Self {
        Self { name: ON_A_GPU[0].into(), device_type: GPU, gpu: Some(gpu), ..Self::HOST }
    }

    pub fn create(
        name: &CStr,
        allocator_type: c_int,
        id: c_int,
        mem_type: c_int,
    ) -> Result<Box<Self>> {
        let is_gpu = ON_A_GPU.contains(&name);
        require!(
            is_gpu || ON_THE_HOST.contains(&name),
            "unknown memory {name:?}; expected one of {ON_THE_HOST:?} or {ON_A_GPU:?}"
        );
        let (name, device_type) = (name.to_owned().into(), if is_gpu { GPU } else { CPU });
        Ok(Box::new(Self { name, allocator_type, id, mem_type, device_type, ..Self::HOST }))
    }

    pub fn create_for_cpu(allocator_type: c_int, mem_type: c_int) -> Box<Self> {
        Box::new(Self { allocator_type, mem_type, ..Self::HOST })
    }

    pub fn create_v2(
        name: &CStr,
        device_type: c_int,
        vendor_id: u32,
        id: c_int,
        device_mem_type: c_int,
        _alignment: usize,
        allocator_type: c_int,
    ) -> Box<Self> {
        let named = Self { name: name.to_owned().into(), ..Self::HOST };
        Box::new(Self { allocator_type, id, device_type, device_mem_type, vendor_id, ..named })
    }

    /// The same kind of memory, but on the GPU that `gpu` chooses.
    pub fn on(&self, gpu: &ProviderOptions) -> Self {
        Self { gpu: self.is_gpu().then(|| gpu.clone()), ..self.clone() }
    }

    pub fn is_gpu(&self) -> bool {
        self.device_type != CPU && self.mem_type == DEFAULT && self.device_mem_type == DEFAULT
    }

    /// The GPU that it is on.
    pub fn device(&self) -> Result<Device> {
        let device = match &self.gpu {
            Some(gpu) => gpu.open()?,
            None => ProviderOptions::parse([("device_id", self.id.to_string())])?.open()?,
        };
        stop_releasing_at_exit();
        Ok(device)
    }

    pub fn compare(&self, other: &Self) -> c_int {
        let settings = |info: &Self| Self { gpu: None, ..info.clone() };
        if settings(self) == settings(other) { 0 } else { -1 }
    }

    pub fn name(&self) -> &CStr {
        &self.name
    }

    pub fn id(&self) -> c_int {
        self.id
    }

    pub fn mem_type(&self) -> c_int {
        self.mem_type
    }

    pub fn allocator_type(&self) -> c_int {
        self.allocator_type
    }

    pub fn device_type(&self, out: Out<ort_sys::OrtMemoryInfoDeviceType>) -> Result<()> {
        out.set(self.device_type)
    }

    pub fn device_mem_type(&self) -> c_int {
        self.device_mem_type
    }

    pub fn vendor_id(&self) -> u32 {
        self.vendor_id
    }
}
