//! Moves tensors between host memory and the GPU.

use std::ops::Range;
use std::sync::atomic::Ordering;

use opweave_kernels::{DataType, HostData, Result, error};
use wgpu::BufferUsages;

use super::buffer::STORAGE;
use super::sync::Mapping;
use super::threads::in_parallel;
use super::{Buffer, Gpu, Wait, padded_size};

pub(crate) const UPLOAD: BufferUsages = BufferUsages::MAP_WRITE.union(BufferUsages::COPY_SRC);
pub(crate) const DOWNLOAD: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

impl Gpu {
    /// A new buffer that holds `data`.
    pub fn upload(&self, data: &HostData) -> Result<Buffer> {
        let size = padded_size(data.dtype(), data.elements());
        self.guarded_now(|| {
            let buffer = self.create_buffer(size, STORAGE, true);
            write_mapped(&buffer, 0, data.bytes())?;
            buffer.unmap();
            self.limit_backlog(size);
            Ok(buffer)
        })
    }

    /// wgpu stages an upload in host memory until a later submission has run. Without one now and
    /// then, that would be a copy of all the weights.
    fn limit_backlog(&self, size: u64) {
        const BATCH: u64 = 16 << 20;
        let before = self.counters.uploaded.fetch_add(size, Ordering::Relaxed);
        if before % BATCH + size >= BATCH {
            self.queue.submit([]);
        }
    }

    /// A new buffer of zeros.
    #[cfg(target_family = "wasm")]
    pub fn zeros(&self, dtype: DataType, elements: usize) -> Buffer {
        self.create_buffer(padded_size(dtype, elements), STORAGE, false)
    }

    /// The first `elements` of `buffer`.
    pub async fn download(
        &self,
        buffer: &Buffer,
        dtype: DataType,
        elements: usize,
        wait: Wait,
    ) -> Result<HostData> {
        let size = padded_size(dtype, elements);
        let submitted = self.guarded(|| {
            let staging = self.create_buffer(size, DOWNLOAD, false);
            let mut encoder = self.raw.create_command_encoder(&Default::default());
            buffer.copy_to(&mut encoder, 0, &staging, 0, size);
            let submission = self.queue.submit([encoder.finish()]);
            Ok((Mapping::start(&staging, wgpu::MapMode::Read), staging, submission))
        });
        let (mapping, staging, submission) = submitted.await?;
        self.drive(submission, wait)?;
        mapping.finished(self).await?;
        read_mapped(&staging, 0, dtype, elements)
    }
}

/// Copies `bytes` into a mapped buffer, at an `offset` that is a multiple of 8.
pub(crate) fn write_mapped(buffer: &Buffer, offset: u64, mut bytes: &[u8]) -> Result<()> {
    for (page, span) in buffer.spans(offset, bytes.len() as u64) {
        let (share, rest) = bytes.split_at((span.end - span.start) as usize);
        write_page(page, span.start, share)?;
        bytes = rest;
    }
    Ok(())
}

fn write_page(page: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
    let view = page.get_mapped_range_mut(mapped_range(offset, bytes.len()));
    let mut view = view.map_err(|cause| error!(Device, "cannot write to the GPU: {cause}"))?;
    let mut rest = view.slice(..bytes.len());
    let mut parts = Vec::new();
    for source in bytes.chunks(part_size(bytes.len())) {
        let (target, after) = rest.split_at(source.len());
        parts.push((target, source));
        rest = after;
    }
    in_parallel(parts, |(mut target, source)| target.copy_from_slice(source));
    Ok(())
}

/// The bytes that one thread copies at a time.
fn part_size(total: usize) -> usize {
    /// Below this much for each, threads cost more than they save.
    const LEAST: usize = 512 << 10;
    const MAX_THREADS: usize = 8;
    total.div_ceil((total / LEAST).clamp(1, MAX_THREADS)).max(1)
}

/// Copies a tensor out of a mapped buffer.
pub(crate) fn read_mapped(
    buffer: &Buffer,
    offset: u64,
    dtype: DataType,
    elements: usize,
) -> Result<HostData> {
    let size = dtype.size_in_bytes(elements).unwrap_or_default();
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(size)
        .map_err(|_| error!(OutOfMemory, "the host has no {size} bytes for an output"))?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(bytes.spare_capacity_mut());
    for (page, span) in buffer.spans(offset, size as u64) {
        append_page(page, span.start, (span.end - span.start) as usize, &mut bytes)?;
    }
    // Shaders leave anything in the bits after the last element.
    let used = elements % 8 * dtype.bits().unwrap_or(8) % 8;
    if let Some(last) = bytes.last_mut().filter(|_| used > 0) {
        *last &= (1 << used) - 1;
    }
    HostData::from_bytes(dtype, elements, bytes.into())
}

/// An allocator takes large blocks fresh from the system, whose page faults outlast the copy.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(memory: &mut [std::mem::MaybeUninit<u8>]) {
    use rustix::mm::{Advice, madvise};
    const HUGE_PAGE: usize = 2 << 20;

    let start = memory.as_ptr().align_offset(HUGE_PAGE);
    if let Some(aligned) = memory.get_mut(start..).filter(|rest| rest.len() >= HUGE_PAGE) {
        let length = aligned.len() / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the pages are ours, and this advice changes neither their contents nor access.
        _ = unsafe { madvise(aligned.as_mut_ptr().cast(), length, Advice::LinuxHugepage) };
    }
}

/// Copies `size` bytes of a mapped page into the spare capacity of `bytes`.
fn append_page(page: &wgpu::Buffer, offset: u64, size: usize, bytes: &mut Vec<u8>) -> Result<()> {
    let view = page.get_mapped_range(mapped_range(offset, size));
    let view = view.map_err(|cause| error!(Device, "cannot read from the GPU: {cause}"))?;
    let targets = bytes.spare_capacity_mut()[..size].chunks_mut(part_size(size));
    let parts = targets.zip(view[..size].chunks(part_size(size))).collect();
    in_parallel(parts, |(target, source): (&mut [_], _)| _ = target.write_copy_of_slice(source));
    // SAFETY: the parts cover the next `size` bytes, and each has been written.
    unsafe { bytes.set_len(bytes.len() + size) };
    Ok(())
}

fn mapped_range(offset: u64, size: usize) -> Range<u64> {
    offset..offset + (size as u64).next_multiple_of(4)
}
