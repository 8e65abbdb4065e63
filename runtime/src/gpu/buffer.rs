//! GPU buffers that count themselves, and that lie in pages where they are larger than a binding.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use opweave_kernels::{Result, error};
use smallvec::SmallVec;
use wgpu::BufferUsages;

use super::connection::Gpu;
use super::statistics::Counters;
use crate::plan::UNIFORM_PAGE;

/// What a buffer is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    /// A tensor that shaders read or write.
    Storage,
    /// The same, and the host can write it too. It needs [shared memory](Gpu::shares_memory).
    SharedStorage,
    /// Storage that starts out mapped. It needs a browser, or shared memory.
    MappedStorage,
    Uniforms,
    /// Staging on the way to the GPU. It starts out mapped.
    Upload,
    /// Staging on the way back.
    Download,
    Timestamps,
}

impl Usage {
    fn flags(self) -> BufferUsages {
        use BufferUsages as Flag;
        match self {
            Self::SharedStorage => Self::Storage.flags() | Flag::MAP_WRITE,
            // Without `MAP_WRITE`, wgpu would stage it.
            Self::MappedStorage if !cfg!(target_family = "wasm") => Self::SharedStorage.flags(),
            Self::Storage | Self::MappedStorage => Flag::STORAGE | Flag::COPY_SRC | Flag::COPY_DST,
            Self::Uniforms => Flag::UNIFORM | Flag::COPY_DST,
            Self::Upload => Flag::MAP_WRITE | Flag::COPY_SRC,
            Self::Download => Flag::MAP_READ | Flag::COPY_DST,
            Self::Timestamps => Flag::QUERY_RESOLVE | Flag::COPY_SRC,
        }
    }
}

/// A buffer, which is freed with its last clone.
#[derive(Clone)]
pub(crate) struct Buffer(Arc<Allocation>);

/// Some bytes of a buffer.
#[derive(Clone)]
pub(crate) struct Region {
    pub buffer: Buffer,
    pub bytes: Range<u64>,
}

struct Allocation {
    /// At least one. All but the last are equally large.
    pages: SmallVec<[wgpu::Buffer; 1]>,
    size: u64,
    id: u64,
    /// Whether the user has been given a page, which no count here follows.
    is_exported: AtomicBool,
    /// If it has headroom, the length of the longest tensor in it.
    longest: AtomicUsize,
    counters: Arc<Counters>,
}

impl Buffer {
    pub fn new(gpu: &Gpu, size: u64, usage: Usage) -> Self {
        Self::counted_in(gpu.counters.clone(), gpu, size, usage)
    }

    /// One that is the device's own, and so appears in no statistics.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn uncounted(gpu: &Gpu, size: u64, usage: Usage) -> Self {
        Self::counted_in(Arc::default(), gpu, size, usage)
    }

    fn counted_in(counters: Arc<Counters>, gpu: &Gpu, size: u64, usage: Usage) -> Self {
        let page_size = match usage {
            Usage::Uniforms => UNIFORM_PAGE as u64,
            Usage::Timestamps => size.max(1),
            _ => gpu.capabilities.binding_size,
        };
        let page = |number: u64| {
            gpu.raw.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: page_size.min(size - number * page_size),
                usage: usage.flags(),
                mapped_at_creation: matches!(usage, Usage::Upload | Usage::MappedStorage),
            })
        };
        Self::of_pages(counters, (0..size.div_ceil(page_size).max(1)).map(page).collect())
    }

    /// A buffer that stays the user's.
    #[cfg(feature = "wgpu-31")]
    pub fn import(gpu: &Gpu, raw: wgpu::Buffer) -> Self {
        let buffer = Self::of_pages(gpu.counters.clone(), SmallVec::from_buf([raw]));
        buffer.export();
        buffer
    }

    fn of_pages(counters: Arc<Counters>, pages: SmallVec<[wgpu::Buffer; 1]>) -> Self {
        let size = pages.iter().map(wgpu::Buffer::size).sum();
        counters.bytes.fetch_add(size, Ordering::Relaxed);
        let id = counters.buffers.fetch_add(1, Ordering::Relaxed);
        let (is_exported, longest) = Default::default();
        Self(Arc::new(Allocation { pages, size, id, is_exported, longest, counters }))
    }

    /// The first page, which is all of a buffer that fits a binding.
    pub fn raw(&self) -> &wgpu::Buffer {
        &self.0.pages[0]
    }

    pub fn pages(&self) -> &[wgpu::Buffer] {
        &self.0.pages
    }

    /// Unique on its device.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// The pages that hold `size` bytes from `offset`, each with its share of them.
    pub(super) fn spans(
        &self,
        offset: u64,
        size: u64,
    ) -> impl Iterator<Item = (&wgpu::Buffer, Range<u64>)> {
        let page_size = self.raw().size();
        self.pages().iter().zip(0..).filter_map(move |(page, number)| {
            let within = |at: u64| at.saturating_sub(number * page_size).min(page.size());
            let span = within(offset)..within(offset + size);
            (!span.is_empty()).then_some((page, span))
        })
    }

    /// What a shader binds to see these bytes, which lie in one page.
    pub(super) fn binding(&self, bytes: Range<u64>) -> Option<wgpu::BufferBinding<'_>> {
        let (buffer, span) = self.spans(bytes.start, bytes.end.checked_sub(bytes.start)?).next()?;
        let size = wgpu::BufferSize::new((span.end - span.start) & !15);
        Some(wgpu::BufferBinding { buffer, offset: span.start, size })
    }

    /// The `uint32` at `offset`, which is a multiple of 8, while it is mapped.
    pub fn read_word(&self, offset: u64) -> Result<u32> {
        let unreadable = || error!(Device, "cannot read from the GPU");
        let (page, span) = self.spans(offset, 4).next().ok_or_else(unreadable)?;
        let view = page.get_mapped_range(span).map_err(|_| unreadable())?;
        Ok(bytemuck::pod_read_unaligned(&view))
    }

    pub fn unmap(&self) {
        self.pages().iter().for_each(wgpu::Buffer::unmap);
    }

    /// The wgpu buffer, for the user to keep.
    #[cfg(feature = "wgpu-31")]
    pub fn export(&self) -> wgpu::Buffer {
        self.0.is_exported.store(true, Ordering::Release);
        self.raw().clone()
    }

    /// Whether nobody could see it being overwritten.
    pub fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && !self.0.is_exported.load(Ordering::Acquire)
    }

    /// The length of the longest tensor in a buffer that has headroom.
    pub fn longest(&self) -> &AtomicUsize {
        &self.0.longest
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.counters.bytes.fetch_sub(self.size, Ordering::Relaxed);
        // A browser would keep the memory until it next collects garbage.
        if cfg!(target_family = "wasm") && !*self.is_exported.get_mut() {
            self.pages.iter().for_each(wgpu::Buffer::destroy);
        }
    }
}
