//! Reads an adapter's facts from wgpu, and says what to ask of wgpu for them.

use opweave_kernels::{Features, MatrixShapes, Subgroups};
use wgpu::{AdapterInfo, Backend};

const NVIDIA: u32 = 0x10de;
const MESA: u32 = 0x1_0005;
/// naga shows the bits of an `f64` only as a `u64`.
const F64: wgpu::Features = wgpu::Features::SHADER_F64.union(wgpu::Features::SHADER_INT64);

/// The facts of an adapter, or of a device, that has these `features` and `matrices`.
pub(super) fn read(
    info: &AdapterInfo,
    features: wgpu::Features,
    matrices: &[wgpu::CooperativeMatrixProperties],
) -> Features {
    let is_browser = info.backend == Backend::BrowserWebGpu;
    let subgroups = features.contains(wgpu::Features::SUBGROUP).then(|| subgroups(info));
    let is_nvidia = info.backend == Backend::Vulkan && info.vendor == NVIDIA;
    let has_matrices = features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
        && !lists_matrices_in_vain(info);
    Features {
        subgroups: subgroups.filter(|it| !it.varies() || numbers_subgroups()),
        f16: features.contains(wgpu::Features::SHADER_F16),
        u64: features.contains(wgpu::Features::SHADER_INT64),
        f64: features.contains(F64),
        matrix_shapes: if has_matrices { shapes(matrices) } else { MatrixShapes::NONE },
        // DirectX rounds toward zero, and Vulkan leaves it to the driver.
        rounds_to_nearest: is_nvidia || info.backend == Backend::Metal || is_mesa_software(info),
        fuses_fma: is_nvidia,
        has_few_registers: is_apple(info),
        is_software: info.device_type == wgpu::DeviceType::Cpu,
        is_browser,
    }
}

/// Whether WGSL has `subgroup_id` and `num_subgroups`, which browsers got later than subgroups.
#[cfg(target_family = "wasm")]
fn numbers_subgroups() -> bool {
    let get = |object, key: &str| js_sys::Reflect::get(&object, &key.into()).ok();
    let path = ["navigator", "gpu", "wgslLanguageFeatures"];
    let names = path.into_iter().try_fold(js_sys::global().into(), get);
    let names = names.filter(|names| names.is_object());
    names.is_some_and(|names| js_sys::Array::from(&names).includes(&"subgroup_id".into(), 0))
}

#[cfg(not(target_family = "wasm"))]
fn numbers_subgroups() -> bool {
    true
}

fn is_mesa_software(info: &AdapterInfo) -> bool {
    info.vendor == MESA && info.device_type == wgpu::DeviceType::Cpu
}

/// Metal tells no vendor, and Mesa's driver for these GPUs tells its own.
fn is_apple(info: &AdapterInfo) -> bool {
    info.name.starts_with("Apple M") || info.name.starts_with("Apple A")
}

fn lists_matrices_in_vain(info: &AdapterInfo) -> bool {
    match info.backend {
        // wgpu lists them for the GPUs of Intel's Macs too, which have no such instructions.
        Backend::Metal => !is_apple(info),
        // With wider vectors, the software driver crashes when it compiles one.
        _ => is_mesa_software(info) && info.subgroup_max_size != 8,
    }
}

fn subgroups(info: &AdapterInfo) -> Subgroups {
    let (min, max) = (info.subgroup_min_size as usize, info.subgroup_max_size as usize);
    match info.backend {
        Backend::Vulkan => Subgroups { min, max, expected: max },
        // wgpu reports the range of all Macs. Apple's own GPUs have 32.
        Backend::Metal => Subgroups { min, max, expected: 32 },
        // A browser may add sizes that it only cannot rule out.
        Backend::BrowserWebGpu => Subgroups { min, max, expected: min.max(32).min(max) },
        // DirectX holds a driver to HLSL's range, and not to the one that it reports.
        _ => Subgroups { min: 4, max: 128, expected: max },
    }
}

fn shapes(matrices: &[wgpu::CooperativeMatrixProperties]) -> MatrixShapes {
    use wgpu::CooperativeScalarType::{F16, F32};
    let usable = matrices.iter().filter(|it| (it.ab_type, it.cr_type) == (F16, F32));
    usable.map(|it| [it.m_size, it.n_size, it.k_size].map(|size| size as usize)).collect()
}

/// Those of `wanted` that a device has got. A page may have stepped in as it was opened.
pub(super) fn granted(wanted: Features, device: wgpu::Features) -> Features {
    Features {
        subgroups: wanted.subgroups.filter(|_| device.contains(wgpu::Features::SUBGROUP)),
        f16: wanted.f16 && device.contains(wgpu::Features::SHADER_F16),
        ..wanted
    }
}

/// What a device needs for shaders that rely on `features`.
pub(super) fn required(features: &Features) -> wgpu::Features {
    let mut required = wgpu::Features::empty();
    required.set(wgpu::Features::SUBGROUP, features.subgroups.is_some());
    required.set(wgpu::Features::SHADER_F16, features.f16);
    required.set(wgpu::Features::SHADER_INT64, features.u64);
    required.set(wgpu::Features::SHADER_F64, features.f64);
    required.set(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX, features.matrices().is_some());
    required
}
