//! Execution providers. Whichever a program asks for, its options only choose the GPU.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int};

use opweave::Tier;
use opweave::ort::{ProviderOptions, Reading};
use ort_sys::{OrtCUDAProviderOptions, OrtMIGraphXProviderOptions, OrtOpenVINOProviderOptions};
use ort_sys::{OrtROCMProviderOptions, OrtTensorRTProviderOptions};
use parking_lot::Mutex;

use super::pairs::Pairs;
use super::session::SessionOptions;
use crate::boundary::{Array, FromC, Names, Opaque, Out, Result, invalid};
use crate::memory::{Allocator, BuiltinAllocator};

pub const WEBGPU: &str = "WebGpuExecutionProvider";
pub const CPU: &str = "CPUExecutionProvider";

/// In ONNX Runtime these compute in host memory.
const ON_THE_HOST: [&str; 6] = ["cpu", "coreml", "dnnl", "nnapi", "openvino", "xnnpack"];

/// Adds the provider `name`, with or without the ending `ExecutionProvider`.
pub fn append(options: &mut SessionOptions, name: &str, settings: &Pairs) -> Result<()> {
    let stem = name.trim_end_matches("ExecutionProvider");
    let (is_webgpu, is_cpu) = (stem.eq_ignore_ascii_case("webgpu"), stem == "CPU");
    // Of another provider's options, only the number of a GPU means the same here.
    let counts = |(key, value): &(&str, &str)| {
        is_webgpu || !is_cpu && *key == "device_id" && value.parse::<i64>().is_ok()
    };
    ProviderOptions::parse(settings.iter().filter(counts))?;
    for (key, value) in settings.iter().filter(counts) {
        if options.device.get(key).is_none() {
            options.device.set(key, value);
        }
    }
    let is_on_host = ON_THE_HOST.contains(&&*stem.to_lowercase());
    options.reading.get_or_insert(if is_on_host { Reading::AtEachRun } else { Reading::WhenBound });

    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if !is_webgpu && !is_cpu && WARNED.lock().insert(stem.to_lowercase()) {
        tracing::warn!(
            target: "opweave",
            "opweave has no {stem}ExecutionProvider; it runs the model on {WEBGPU}"
        );
    }
    Ok(())
}

pub fn append_by_keys(
    options: &mut SessionOptions,
    name: &str,
    keys: Names,
    values: Names,
    len: usize,
) -> Result<()> {
    append(options, name, &Pairs::from_arrays(keys, values, len)?)
}

pub fn append_on(options: &mut SessionOptions, name: &str, DeviceId(id): DeviceId) -> Result<()> {
    append(options, name, &Pairs::from_iter([("device_id", &*id.to_string())]))
}

pub fn append_plain(options: &mut SessionOptions, name: &str) -> Result<()> {
    append(options, name, &Pairs::default())
}

pub fn append_openvino(
    options: &mut SessionOptions,
    _: Array<OrtOpenVINOProviderOptions>,
) -> Result<()> {
    append_plain(options, "OpenVINO")
}

pub fn use_adapter(options: &mut SessionOptions, adapter: &str) {
    options.device.set("adapter", adapter);
}

pub fn cap_tier(options: &mut SessionOptions, tier: c_int) -> Result<()> {
    options.device.set("tier", Tier::try_from(i64::from(tier))?.as_str());
    Ok(())
}

/// Bindings from before WebGPU's provider fail on a name that they do not know.
pub fn available<const KNOWS_WEBGPU: bool>(
    names: Out<*mut *mut c_char>,
    len: Out<c_int>,
) -> Result<()> {
    let providers: &[&str] = if KNOWS_WEBGPU { &[WEBGPU, CPU] } else { &[CPU] };
    names.set(BuiltinAllocator::host().strings(providers))?;
    len.set(providers.len() as c_int)
}

pub fn release_available(names: Option<Array<*mut c_char>>, len: c_int) -> Result<()> {
    let (Some(names), allocator) = (names, BuiltinAllocator::host()) else { return Ok(()) };
    let names = names.slice(len.max(0) as usize)?;
    if let Some(array) = names.first().map(|_| names.as_ptr().cast_mut()) {
        names.iter().for_each(|name| allocator.free(name.cast()));
        allocator.free(array.cast());
    }
    Ok(())
}

/// The number of a GPU: an argument, or the first field of a provider's options.
pub struct DeviceId(c_int);

impl FromC<c_int> for DeviceId {
    unsafe fn from_c(id: c_int) -> Result<Self> {
        Ok(Self(id))
    }
}

macro_rules! start_with_device_id {
    ($($options:ty),+) => {$(
        impl FromC<*const $options> for DeviceId {
            unsafe fn from_c(options: *const $options) -> Result<Self> {
                // SAFETY: older versions of the struct are shorter, but start with the same field.
                let field = unsafe { Array::from_c(options.cast::<c_int>()) }?;
                Ok(Self(field.slice(1)?[0]))
            }
        }
    )+};
}

start_with_device_id!(
    OrtCUDAProviderOptions,
    OrtMIGraphXProviderOptions,
    OrtROCMProviderOptions,
    OrtTensorRTProviderOptions
);

/// ROCm's options, which programs make by a call or as a struct of their own.
#[repr(C)]
pub struct RocmOptions(OrtROCMProviderOptions);

impl Opaque<OrtROCMProviderOptions> for RocmOptions {}

impl RocmOptions {
    pub fn create() -> Box<Self> {
        // SAFETY: it has only numbers and raw pointers.
        Box::new(unsafe { std::mem::zeroed() })
    }

    pub fn update(&mut self, keys: Names, values: Names, len: usize) -> Result<()> {
        let settings = Pairs::from_arrays(keys, values, len)?;
        if let Some(id) = settings.get("device_id").map(CStr::to_string_lossy) {
            self.0.device_id = id.parse().map_err(|_| invalid!("device_id {id:?} is no number"))?;
        }
        Ok(())
    }

    pub fn serialize(&self, allocator: Allocator) -> Result<*mut c_char> {
        allocator.string(&format!("device_id={}", self.0.device_id))
    }
}
