//! Keeps what a Vulkan driver has compiled. wgpu offers that for no other interface.
//!
//! Each shader has a file of its own, so that threads and processes do not wait for each other, and
//! shaders that are no longer used can go.

use super::store::{Store, digest};

/// The driver's cache for one shader.
pub(in crate::gpu) struct Compiled<'a> {
    pub cache: wgpu::PipelineCache,
    store: &'a Store,
    name: String,
    /// The length of what was found on disk.
    found: Option<usize>,
}

impl<'a> Compiled<'a> {
    /// It is empty for a shader that has not been kept.
    pub fn find(device: &wgpu::Device, store: &'a Store, wgsl: &str, is_trusted: bool) -> Self {
        let name = format!("shader-{}", digest((wgsl, is_trusted)));
        let data = store.read(&name);
        let descriptor =
            wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
        // SAFETY: the data is what `get_data` gave on this adapter and driver. The store vouches
        // for that with a checksum, in a file that only this user can write.
        let cache = unsafe { device.create_pipeline_cache(&descriptor) };
        Self { cache, store, name, found: data.map(|data| data.len()) }
    }

    /// Writes it, if the driver has had to compile.
    pub fn keep(self) {
        let is_new = |data: &Vec<u8>| Some(data.len()) != self.found;
        if let Some(data) = self.cache.get_data().filter(is_new)
            && let Err(error) = self.store.write(&self.name, &data)
        {
            tracing::info!("a compiled shader is not kept: {error}");
        }
    }
}
