//! Compiles shaders, once for each device.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use opweave_kernels::trace::{Binding, Launch};
use opweave_kernels::{Error, Result, Shader, error};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Buffer, Gpu};

/// A compiled shader.
pub(crate) struct Pipeline {
    /// Unique on its device.
    pub(crate) id: u64,
    pub(crate) raw: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    uniform_size: u64,
    /// The bindings that each storage buffer takes.
    pages: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Pipelines(Mutex<FxHashMap<Shader, Arc<Pipeline>>>);

impl Pipelines {
    fn lock(&self) -> MutexGuard<'_, FxHashMap<Shader, Arc<Pipeline>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pipeline of every launch, or else one launch for each shader that is not compiled yet.
    fn find<'a>(&self, launches: &'a [Launch]) -> Result<Vec<Arc<Pipeline>>, Vec<&'a Launch>> {
        let compiled = self.lock();
        let found: Option<_> =
            launches.iter().map(|launch| compiled.get(&launch.shader).cloned()).collect();
        found.ok_or_else(|| {
            let mut seen = FxHashSet::default();
            let is_new = |launch: &&'a Launch| {
                !compiled.contains_key(&launch.shader) && seen.insert(&launch.shader)
            };
            launches.iter().filter(is_new).collect()
        })
    }
}

impl Gpu {
    /// The pipeline of each launch.
    pub async fn pipelines_for(&self, launches: &[Launch]) -> Result<Vec<Arc<Pipeline>>> {
        loop {
            match self.pipelines.find(launches) {
                Ok(pipelines) => return Ok(pipelines),
                Err(missing) => self.compile_all(&missing).await?,
            }
        }
    }

    /// A driver takes up to half a second for one shader, and compiles on the calling thread.
    #[cfg(not(target_family = "wasm"))]
    async fn compile_all(&self, launches: &[&Launch]) -> Result<()> {
        let mut results = vec![Ok(()); launches.len()];
        super::threads::on_new_threads(
            launches.iter().zip(&mut results).collect(),
            |(launch, result)| {
                *result = pollster::block_on(self.compile(launch));
            },
        );
        results.into_iter().collect()
    }

    #[cfg(target_family = "wasm")]
    async fn compile_all(&self, launches: &[&Launch]) -> Result<()> {
        for launch in launches {
            self.compile(launch).await?;
        }
        Ok(())
    }

    async fn compile(&self, launch: &Launch) -> Result<()> {
        let pipeline = match self.guarded(|| self.create_pipeline(launch)).await {
            Ok(pipeline) => pipeline,
            Err(error) => {
                let name = launch.shader.name();
                let error = self.diagnose(&launch.shader).await.unwrap_or(error);
                return Err(error.within(format_args!("the shader {name:?} does not compile")));
            }
        };
        self.pipelines.lock().entry(launch.shader.clone()).or_insert(Arc::new(pipeline));
        Ok(())
    }

    /// The compiler's messages with the offending lines, which WebGPU keeps out of its errors.
    async fn diagnose(&self, shader: &Shader) -> Option<Error> {
        let source = wgpu::ShaderSource::Wgsl(shader.wgsl().ok()?.into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(shader.name()), source };
        let mut module = None;
        let created = self.guarded(|| {
            module = Some(self.raw.create_shader_module(descriptor));
            Ok(())
        });
        created.await.err()?;
        let info = module?.get_compilation_info().await;
        let messages: Vec<_> = info.messages.iter().map(|found| found.message.trim()).collect();
        (!messages.is_empty()).then(|| error!(Device, "{}", messages.join("\n")))
    }

    fn create_pipeline(&self, launch: &Launch) -> Result<Pipeline> {
        let (label, trusted) = (Some(launch.shader.name()), launch.shader.is_trusted());
        let source = wgpu::ShaderSource::Wgsl(launch.shader.wgsl()?.into());
        let checks = match trusted {
            true => wgpu::ShaderRuntimeChecks::unchecked(),
            false => wgpu::ShaderRuntimeChecks::checked(),
        };
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        // SAFETY: only built-in shaders go unchecked. Planning proves their indices, they clamp
        // those that come from data, and their loops end.
        let module = unsafe { self.raw.create_shader_module_trusted(descriptor, checks) };

        let layout = self.bind_group_layout(launch);
        let pipeline_layout = self.raw.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let raw = self.raw.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: !trusted,
                ..Default::default()
            },
            cache: None,
        });
        let id = self.counters.pipelines.fetch_add(1, Ordering::Relaxed);
        let uniform_size = (4 * launch.uniforms.len() as u64).next_multiple_of(16);
        Ok(Pipeline { id, raw, layout, uniform_size, pages: launch.shader.pages().collect() })
    }

    /// Binds `buffers` for `pipeline`: the uniforms, and then those of its launch.
    pub(crate) fn bind(&self, pipeline: &Pipeline, buffers: &[&Buffer]) -> Result<wgpu::BindGroup> {
        let page_size = self.capabilities.binding_size;
        let uniforms = buffers.iter().take(1).map(|it| it.binding(0, pipeline.uniform_size));
        let storage = buffers.iter().skip(1).zip(&pipeline.pages).flat_map(|(buffer, &pages)| {
            (0..pages as u64).map(move |page| buffer.binding(page * page_size, page_size))
        });
        let entry = |(page, binding): (Option<_>, u32)| {
            Some(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(page?) })
        };
        let entries: Option<Vec<_>> = uniforms.chain(storage).zip(0..).map(entry).collect();
        let entries =
            entries.ok_or_else(|| error!(Device, "a buffer is too small for its plan"))?;
        self.counters.bind_groups.fetch_add(1, Ordering::Relaxed);
        Ok(self.raw.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.layout,
            entries: &entries,
        }))
    }

    fn bind_group_layout(&self, launch: &Launch) -> wgpu::BindGroupLayout {
        let storage =
            launch.bindings.iter().zip(launch.shader.pages()).flat_map(|(binding, pages)| {
                let read_only = matches!(binding, Binding::Read(_));
                std::iter::repeat_n(wgpu::BufferBindingType::Storage { read_only }, pages)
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
        self.raw.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        })
    }
}
