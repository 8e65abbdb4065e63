//! GPU buffers that count themselves.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use opweave_kernels::{DataType, Result, ensure};
use wgpu::BufferUsages;

use super::Gpu;
use super::device::Counters;

pub(super) const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// A buffer, which is freed with its last clone.
#[derive(Clone)]
pub(crate) struct Buffer(Arc<Allocation>);

struct Allocation {
    raw: wgpu::Buffer,
    id: u64,
    /// Whether it was created here, rather than by the user.
    is_own: bool,
    counters: Arc<Counters>,
}

impl Buffer {
    pub(super) fn raw(&self) -> &wgpu::Buffer {
        &self.0.raw
    }

    /// Unique on its device.
    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    pub fn size(&self) -> u64 {
        self.0.raw.size()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.counters.bytes.fetch_sub(self.raw.size(), Ordering::Relaxed);
        // A browser would keep the memory until it next collects garbage.
        if cfg!(target_family = "wasm") && self.is_own {
            self.raw.destroy();
        }
    }
}

/// The bytes that a tensor's buffer needs: shaders move whole quads, and no binding may be empty.
pub(crate) fn padded_size(dtype: DataType, elements: usize) -> u64 {
    let quads = (elements as u64).div_ceil(4).max(1);
    quads.saturating_mul(4 * dtype.bits().unwrap_or(8) as u64).div_ceil(8).next_multiple_of(16)
}

impl Gpu {
    /// Refuses a tensor that no shader could bind.
    pub fn check_size(&self, dtype: DataType, elements: usize) -> Result<u64> {
        let (size, limit) = (padded_size(dtype, elements), self.capabilities.binding_size);
        ensure!(
            size <= limit,
            OutOfMemory,
            "a tensor of {elements} {dtype} elements is too large: it takes {size} bytes, \
             and this device binds at most {limit}"
        );
        Ok(size)
    }

    pub(super) fn create_buffer(&self, size: u64, usage: BufferUsages, mapped: bool) -> Buffer {
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: mapped };
        self.count(self.raw.create_buffer(&descriptor), true)
    }

    /// A buffer of zeros for a tensor.
    #[cfg(target_family = "wasm")]
    pub fn zeros(&self, dtype: DataType, elements: usize) -> Result<Buffer> {
        Ok(self.create_buffer(self.check_size(dtype, elements)?, STORAGE, false))
    }

    #[cfg(feature = "wgpu-31")]
    pub(super) fn adopt(&self, raw: wgpu::Buffer) -> Buffer {
        self.count(raw, false)
    }

    fn count(&self, raw: wgpu::Buffer, is_own: bool) -> Buffer {
        let counters = self.counters.clone();
        counters.bytes.fetch_add(raw.size(), Ordering::Relaxed);
        let id = counters.buffers.fetch_add(1, Ordering::Relaxed);
        Buffer(Arc::new(Allocation { raw, id, is_own, counters }))
    }
}
