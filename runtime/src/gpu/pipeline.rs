//! Compiles a shader, and binds buffers for it.

use std::ops::Range;
use std::sync::atomic::Ordering;

use opweave_kernels::{Error, Result, Shader, error};

use super::buffer::Buffer;
use super::connection::Gpu;
#[cfg(not(target_family = "wasm"))]
use super::{adapter::AdapterKind, disk::Compiled};

/// A compiled shader.
pub(crate) struct Pipeline {
    /// Unique on its device.
    pub id: u64,
    pub(super) raw: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    /// The bindings that each storage buffer takes.
    pages: Vec<usize>,
}

/// The buffers of a dispatch, which it keeps alive.
#[derive(Clone, PartialEq)]
pub(crate) struct BindGroup(pub(super) wgpu::BindGroup);

/// The bytes of a buffer that a dispatch sees.
pub(crate) struct BufferView<'a> {
    pub buffer: &'a Buffer,
    pub bytes: Range<u64>,
}

impl Pipeline {
    pub(super) async fn compile(gpu: &Gpu, shader: &Shader) -> Result<Self> {
        match gpu.guarded(|| Self::create(gpu, shader)).await {
            Ok(pipeline) => Ok(pipeline),
            Err(error) => {
                let error = diagnose(gpu, shader).await.unwrap_or(error);
                Err(error.within(format_args!("the shader {:?} does not compile", shader.name())))
            }
        }
    }

    fn create(gpu: &Gpu, shader: &Shader) -> Result<Self> {
        let (label, trusted) = (Some(shader.name()), shader.is_trusted());
        let wgsl = shader.wgsl()?;
        #[cfg(not(target_family = "wasm"))]
        let compiled = find_compiled(gpu, &wgsl, trusted);
        #[cfg(not(target_family = "wasm"))]
        let cache = compiled.as_ref().map(|compiled| &compiled.cache);
        #[cfg(target_family = "wasm")]
        let cache = None;

        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let checks = match trusted {
            true => wgpu::ShaderRuntimeChecks::unchecked(),
            false => wgpu::ShaderRuntimeChecks::checked(),
        };
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        // SAFETY: only built-in shaders go unchecked. Planning proves their indices, they clamp
        // those that come from data, and their loops end.
        let module = unsafe { gpu.raw.create_shader_module_trusted(descriptor, checks) };

        let layout = bind_group_layout(gpu, shader);
        let pipeline_layout = gpu.raw.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let raw = gpu.raw.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: !trusted,
                ..Default::default()
            },
            cache,
        });
        #[cfg(not(target_family = "wasm"))]
        compiled.into_iter().for_each(Compiled::keep);
        let id = gpu.counters.pipelines.fetch_add(1, Ordering::Relaxed);
        Ok(Self { id, raw, layout, pages: shader.pages().collect() })
    }

    /// Each dispatch adds an offset of its own to the `uniforms`.
    pub fn bind(
        &self,
        gpu: &Gpu,
        uniforms: BufferView,
        storage: &[BufferView],
    ) -> Result<BindGroup> {
        let page_size = gpu.capabilities.binding_size;
        let uniforms = uniforms.buffer.binding(uniforms.bytes);
        let storage =
            storage.iter().zip(&self.pages).flat_map(|(BufferView { buffer, bytes }, &pages)| {
                let starts = (0..pages as u64).map(move |page| bytes.start + page * page_size);
                starts.map(move |start| buffer.binding(start..bytes.end.min(start + page_size)))
            });
        let entry = |(page, binding): (Option<_>, u32)| {
            Some(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(page?) })
        };
        let entries: Option<Vec<_>> =
            [uniforms].into_iter().chain(storage).zip(0..).map(entry).collect();
        let entries =
            entries.ok_or_else(|| error!(Device, "a buffer is too small for its plan"))?;
        gpu.counters.bind_groups.fetch_add(1, Ordering::Relaxed);
        Ok(BindGroup(gpu.raw.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries: &entries,
        })))
    }
}

/// Where the driver finds what it has compiled of this shader before, and leaves what it compiles.
#[cfg(not(target_family = "wasm"))]
fn find_compiled<'a>(gpu: &'a Gpu, wgsl: &str, is_trusted: bool) -> Option<Compiled<'a>> {
    // Mesa's software driver leaves its caches empty.
    let is_worthwhile = gpu.raw.features().contains(wgpu::Features::PIPELINE_CACHE)
        && gpu.adapter.kind() != AdapterKind::Software;
    let store = gpu.store.as_ref().filter(|_| is_worthwhile)?;
    gpu.guarded_now(|| Ok(Compiled::find(&gpu.raw, store, wgsl, is_trusted))).ok()
}

fn bind_group_layout(gpu: &Gpu, shader: &Shader) -> wgpu::BindGroupLayout {
    let storage = shader.writes().zip(shader.pages()).flat_map(|(writes, pages)| {
        std::iter::repeat_n(wgpu::BufferBindingType::Storage { read_only: !writes }, pages)
    });
    let entry = |(ty, binding)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: binding == 0,
            min_binding_size: None,
        },
        count: None,
    };
    let types = [wgpu::BufferBindingType::Uniform].into_iter().chain(storage);
    let entries: Vec<_> = types.zip(0..).map(entry).collect();
    let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
    gpu.raw.create_bind_group_layout(&descriptor)
}

/// The compiler's messages with the offending lines, which WebGPU keeps out of its errors.
async fn diagnose(gpu: &Gpu, shader: &Shader) -> Option<Error> {
    let source = wgpu::ShaderSource::Wgsl(shader.wgsl().ok()?.into());
    let descriptor = wgpu::ShaderModuleDescriptor { label: Some(shader.name()), source };
    let mut module = None;
    let created = gpu.guarded(|| {
        module = Some(gpu.raw.create_shader_module(descriptor));
        Ok(())
    });
    created.await.err()?;
    let info = module?.get_compilation_info().await;
    let messages: Vec<_> = info.messages.iter().map(|found| found.message.trim()).collect();
    (!messages.is_empty()).then(|| error!(Device, "{}", messages.join("\n")))
}
