//! GPU buffers that count themselves, and that lie in pages where they are larger than a binding.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use smallvec::SmallVec;
use wgpu::BufferUsages;

use super::Gpu;
use super::device::Counters;

pub(crate) const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// A buffer, which is freed with its last clone.
#[derive(Clone)]
pub(crate) struct Buffer(Arc<Allocation>);

struct Allocation {
    /// At least one. All but the last are equally large.
    pages: SmallVec<[wgpu::Buffer; 1]>,
    size: u64,
    id: u64,
    /// Whether the user has been given a page, which no count here follows.
    is_exported: AtomicBool,
    /// If it has headroom, the length of the longest tensor in it.
    end: AtomicUsize,
    counters: Arc<Counters>,
}

impl Buffer {
    /// The first page, which is all of a buffer that fits a binding.
    pub(crate) fn raw(&self) -> &wgpu::Buffer {
        &self.0.pages[0]
    }

    pub(crate) fn pages(&self) -> &[wgpu::Buffer] {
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
    pub(crate) fn spans(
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

    /// What a shader binds to see at most `size` bytes from `offset`, which lie in one page.
    pub(crate) fn binding(&self, offset: u64, size: u64) -> Option<wgpu::BufferBinding<'_>> {
        let (buffer, span) = self.spans(offset, size).next()?;
        let size = wgpu::BufferSize::new((span.end - span.start) & !15);
        Some(wgpu::BufferBinding { buffer, offset: span.start, size })
    }

    /// Records a copy of `size` bytes from `offset` to `target`, at `target_offset`.
    pub(crate) fn copy_to(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        offset: u64,
        target: &Self,
        mut target_offset: u64,
        size: u64,
    ) {
        for (source, Range { mut start, end }) in self.spans(offset, size) {
            for (page, span) in target.spans(target_offset, end - start) {
                let length = span.end - span.start;
                encoder.copy_buffer_to_buffer(source, start, page, span.start, length);
                start += length;
                target_offset += length;
            }
        }
    }

    pub(crate) fn unmap(&self) {
        self.pages().iter().for_each(wgpu::Buffer::unmap);
    }

    /// The wgpu buffer, for the user to keep.
    #[cfg(feature = "wgpu-31")]
    pub(crate) fn export(&self) -> wgpu::Buffer {
        self.0.is_exported.store(true, Ordering::Release);
        self.raw().clone()
    }

    /// Whether nobody could see it being overwritten.
    pub(crate) fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && !self.0.is_exported.load(Ordering::Acquire)
    }

    pub(crate) fn end(&self) -> &AtomicUsize {
        &self.0.end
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

impl Gpu {
    pub(crate) fn create_buffer(&self, size: u64, usage: BufferUsages, mapped: bool) -> Buffer {
        let holds_tensors = usage
            .intersects(BufferUsages::STORAGE | BufferUsages::MAP_READ | BufferUsages::MAP_WRITE);
        let page_size = if holds_tensors { self.capabilities.binding_size } else { size.max(1) };
        let page = |number: u64| {
            let size = page_size.min(size - number * page_size);
            let descriptor =
                wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: mapped };
            self.raw.create_buffer(&descriptor)
        };
        self.adopt((0..size.div_ceil(page_size).max(1)).map(page))
    }

    pub(crate) fn adopt(&self, pages: impl IntoIterator<Item = wgpu::Buffer>) -> Buffer {
        let pages: SmallVec<[wgpu::Buffer; 1]> = pages.into_iter().collect();
        let (size, counters) = (pages.iter().map(wgpu::Buffer::size).sum(), self.counters.clone());
        counters.bytes.fetch_add(size, Ordering::Relaxed);
        let id = counters.buffers.fetch_add(1, Ordering::Relaxed);
        let (is_exported, end) = Default::default();
        Buffer(Arc::new(Allocation { pages, size, id, is_exported, end, counters }))
    }
}
