//! Moves tensors between host memory and the GPU.

use std::ops::Range;

use opweave_kernels::{
    DataType, Headroom, HostData, Result, ask_for_huge_pages, error, padded_size,
};

use super::buffer::{Buffer, Usage};
use super::connection::Gpu;
use super::encoder::Encoder;
use super::proof::PROOF_SIZE;
use super::queue::{Mapping, Submission, Wait};
use super::threads::{self, MAX_COPIERS};

/// A copy to the host that has been submitted.
pub(crate) struct Readback {
    submission: Submission,
    mapping: Mapping,
}

impl Readback {
    /// The copy, mapped, if all work before it has finished. Later work is not waited for.
    pub async fn finished(mut self, gpu: &Gpu, wait: Wait) -> Result<Buffer> {
        self.submission.finished(gpu, wait).await?;
        let staging = self.mapping.finished(gpu).await?;
        self.submission.check_proof(gpu, &staging, staging.size() - PROOF_SIZE)?;
        Ok(staging)
    }
}

impl Gpu {
    /// A new buffer that holds `data`.
    pub fn upload(&self, data: &HostData) -> Result<Buffer> {
        // A browser reports errors late, so a copy from staging that failed would leave zeros. A
        // buffer that could not be made fails the run that uses it.
        if !cfg!(target_family = "wasm") && !self.shares_memory() {
            return self.upload_staged(data);
        }
        self.guarded_now(|| {
            let size = padded_size(data.dtype(), data.elements());
            let buffer = Buffer::new(self, size, Usage::MappedStorage);
            buffer.write_mapped(0, data.bytes())?;
            buffer.unmap();
            Ok(buffer)
        })
    }

    /// Through staging of our own: if wgpu found no memory for its, the device would be lost.
    pub(super) fn upload_staged(&self, data: &HostData) -> Result<Buffer> {
        /// Each piece's staging is freed once it has arrived, so no weight takes twice its size.
        const PIECE: usize = 32 << 20;

        let buffer = self.zeros(data.dtype(), data.elements())?;
        for (piece, offset) in data.bytes().chunks(PIECE).zip((0..).step_by(PIECE)) {
            self.guarded_now(|| {
                let size = (piece.len() as u64).next_multiple_of(16);
                let staging = Buffer::new(self, size, Usage::Upload);
                staging.write_mapped(0, piece)?;
                staging.unmap();
                let mut encoder = Encoder::new(self);
                encoder.copy((&staging, 0), (&buffer, offset), size);
                Submission::new(self, [encoder.finish()])
            })?;
        }
        Ok(buffer)
    }

    /// Writes `bytes` to the start of [shared storage](Usage::SharedStorage), once no work uses it.
    #[cfg(not(target_family = "wasm"))]
    pub async fn write_shared(&self, buffer: &Buffer, bytes: &[u8], wait: Wait) -> Result<()> {
        use std::task::{Context, Poll, Waker};

        let mut mapping = std::pin::pin!(Mapping::for_writing(buffer.clone()).finished(self));
        self.probe()?;
        // Most often it is idle, and then the work of other runs need not be waited for.
        let at_once = mapping.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let mapped = match at_once {
            Poll::Ready(mapped) => mapped?,
            Poll::Pending => {
                Submission::all(self).finished(self, wait).await?;
                mapping.await?
            }
        };
        mapped.write_mapped(0, bytes).map(|()| mapped.unmap())
    }

    /// A new buffer of zeros.
    pub fn zeros(&self, dtype: DataType, elements: usize) -> Result<Buffer> {
        self.guarded_now(|| Ok(Buffer::new(self, padded_size(dtype, elements), Usage::Storage)))
    }

    /// The first `elements` of `buffer`.
    pub async fn download(
        &self,
        buffer: &Buffer,
        dtype: DataType,
        elements: usize,
        wait: Wait,
    ) -> Result<HostData> {
        let readback = self.read_back(buffer, padded_size(dtype, elements)).await?;
        readback.finished(self, wait).await?.read_mapped(0, dtype, elements)
    }

    /// Sends the first `size` bytes of `buffer` on their way to the host.
    pub async fn read_back(&self, buffer: &Buffer, size: u64) -> Result<Readback> {
        let copy = |encoder: &mut Encoder| {
            let staging = Buffer::new(self, size + PROOF_SIZE, Usage::Download);
            encoder.copy((buffer, 0), (&staging, 0), size);
            staging
        };
        self.fetch(copy).await
    }

    /// Waits for all that has been submitted, and fails unless the GPU has finished it.
    #[cfg(not(target_family = "wasm"))]
    pub fn synchronize(&self) -> Result<()> {
        let mut all = Submission::all(self);
        if all.is_proven(self) {
            return pollster::block_on(all.finished(self, Wait::Block));
        }
        let staging = |_: &mut Encoder| Buffer::uncounted(self, PROOF_SIZE, Usage::Download);
        let readback = pollster::block_on(self.fetch(staging))?;
        pollster::block_on(readback.finished(self, Wait::Block)).map(drop)
    }

    /// Asks for the buffer that `fill` makes. The proof takes its last bytes.
    async fn fetch(&self, fill: impl FnOnce(&mut Encoder) -> Buffer) -> Result<Readback> {
        let submitted = self.guarded(|| {
            let mut encoder = Encoder::new(self);
            let staging = fill(&mut encoder);
            encoder.fetch_proof(&staging, staging.size() - PROOF_SIZE);
            let submission = Submission::new(self, [encoder.finish()])?;
            Ok(Readback { submission, mapping: Mapping::for_reading(staging) })
        });
        submitted.await
    }

    /// A dense copy of the tensor of `shape` that has `headroom` in `buffer`.
    pub fn compact(
        &self,
        buffer: &Buffer,
        dtype: DataType,
        shape: &[usize],
        headroom: &Headroom,
    ) -> Result<Buffer> {
        let bytes = |items| dtype.size_in_bytes(items * headroom.item).unwrap_or_default() as u64;
        let (run, pitch) = (bytes(headroom.items()), bytes(headroom.capacity));
        self.guarded_now(|| {
            let size = padded_size(dtype, shape.iter().product());
            let dense = Buffer::new(self, size, Usage::Storage);
            let mut encoder = Encoder::new(self);
            // A new buffer is zero, as the gaps are.
            for (index, used) in (0..).zip(headroom.used(shape)) {
                encoder.copy((buffer, index * pitch), (&dense, index * run), bytes(used));
            }
            Submission::new(self, [encoder.finish()])?;
            Ok(dense)
        })
    }
}

impl Buffer {
    /// Copies `bytes` into it while it is mapped, at an `offset` that is a multiple of 8.
    pub fn write_mapped(&self, offset: u64, mut bytes: &[u8]) -> Result<()> {
        for (page, span) in self.spans(offset, bytes.len() as u64) {
            let (share, rest) = bytes.split_at((span.end - span.start) as usize);
            write_page(page, span.start, share)?;
            bytes = rest;
        }
        Ok(())
    }

    /// Copies a tensor out of it while it is mapped.
    pub fn read_mapped(&self, offset: u64, dtype: DataType, elements: usize) -> Result<HostData> {
        let size = dtype.size_in_bytes(elements).unwrap_or_default();
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(size)
            .map_err(|_| error!(OutOfMemory, "the host has no {size} bytes for an output"))?;
        ask_for_huge_pages(bytes.spare_capacity_mut());
        for (page, span) in self.spans(offset, size as u64) {
            append_page(page, span.start, (span.end - span.start) as usize, &mut bytes)?;
        }
        // Shaders leave anything in the bits after the last element.
        let used = elements % 8 * dtype.bits().unwrap_or(8) % 8;
        if let Some(last) = bytes.last_mut().filter(|_| used > 0) {
            *last &= (1 << used) - 1;
        }
        HostData::from_bytes(dtype, elements, bytes.into())
    }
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
    threads::for_each(parts, |(mut target, source)| target.copy_from_slice(source));
    Ok(())
}

/// The bytes that one thread copies at a time.
fn part_size(total: usize) -> usize {
    /// Below this much for each, threads cost more than they save.
    const LEAST: usize = 512 << 10;
    total.div_ceil((total / LEAST).clamp(1, MAX_COPIERS)).max(1)
}

/// Copies `size` bytes of a mapped page into the spare capacity of `bytes`.
fn append_page(page: &wgpu::Buffer, offset: u64, size: usize, bytes: &mut Vec<u8>) -> Result<()> {
    let view = page.get_mapped_range(mapped_range(offset, size));
    let view = view.map_err(|cause| error!(Device, "cannot read from the GPU: {cause}"))?;
    let targets = bytes.spare_capacity_mut()[..size].chunks_mut(part_size(size));
    let parts = targets.zip(view[..size].chunks(part_size(size))).collect();
    threads::for_each(parts, |(target, source): (&mut [_], _)| {
        _ = target.write_copy_of_slice(source)
    });
    // SAFETY: the parts cover the next `size` bytes, and each has been written.
    unsafe { bytes.set_len(bytes.len() + size) };
    Ok(())
}

fn mapped_range(offset: u64, size: usize) -> Range<u64> {
    offset..offset + (size as u64).next_multiple_of(4)
}
