//! Who may write the spare part of a buffer, and how to do without that part.

use std::sync::atomic::Ordering;

use opweave_kernels::{DataType, Headroom, Result};

use crate::gpu::buffer::STORAGE;
use crate::gpu::{Buffer, Gpu, padded_size};

/// The sole right to append to the longest tensor in a buffer.
///
/// Reference counts cannot grant it, since callers hold the past during the run.
pub(crate) struct Claim {
    buffer: Buffer,
    length: usize,
}

const CLAIMED: usize = usize::MAX;

impl Buffer {
    /// `None` if a longer tensor has been made, or another run is making one.
    pub fn claim(&self, length: usize) -> Option<Claim> {
        let taken =
            self.end().compare_exchange(length, CLAIMED, Ordering::AcqRel, Ordering::Acquire);
        taken.ok().map(|_| Claim { buffer: self.clone(), length })
    }

    /// Says that a tensor with so many items has been made.
    pub fn set_end(&self, length: usize) {
        self.end().store(length, Ordering::Release);
    }
}

/// Unless a longer tensor has come of it, whatever was appended is free to be overwritten.
impl Drop for Claim {
    fn drop(&mut self) {
        let end = self.buffer.end();
        _ = end.compare_exchange(CLAIMED, self.length, Ordering::AcqRel, Ordering::Acquire);
    }
}

impl Gpu {
    /// A dense copy of the tensor of `shape` that has `headroom` in `buffer`.
    pub fn compact(
        &self,
        buffer: &Buffer,
        dtype: DataType,
        shape: &[usize],
        headroom: Headroom,
    ) -> Result<Buffer> {
        let (runs, item) = headroom.split(shape);
        let bytes = |items: usize| dtype.size_in_bytes(items * item).unwrap_or_default() as u64;
        let (run, pitch) = (bytes(headroom.length), bytes(headroom.capacity));
        self.guarded_now(|| {
            let size = padded_size(dtype, shape.iter().product());
            let dense = self.create_buffer(size, STORAGE, false);
            let mut encoder = self.raw.create_command_encoder(&Default::default());
            for index in 0..runs as u64 {
                buffer.copy_to(&mut encoder, index * pitch, &dense, index * run, run);
            }
            self.queue.submit([encoder.finish()]);
            Ok(dense)
        })
    }
}
