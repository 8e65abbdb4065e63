//! Storage that is larger than one binding lies in pages, and a shader binds all of them.
//!
//! Every page but the last has the size of a binding, so any buffer can stand in for a smaller one.

use smallvec::SmallVec;

use crate::ir::{BufferId, BufferSpec, Formula, Source};
use crate::types::DataType;

/// The bytes that a tensor's buffer needs: shaders move whole quads, and no binding may be empty.
pub fn padded_size(dtype: DataType, elements: usize) -> u64 {
    let quads = (elements as u64).div_ceil(4).max(1);
    quads.saturating_mul(4 * dtype.bits().unwrap_or(8) as u64).div_ceil(8).next_multiple_of(16)
}

/// Counts the bindings that the storage of one trace takes.
#[derive(Clone, Copy)]
pub(crate) struct Pages<'a> {
    buffers: &'a [BufferSpec],
    size: u64,
}

impl<'a> Pages<'a> {
    /// For pages of `size` bytes.
    pub fn new(buffers: &'a [BufferSpec], size: u64) -> Self {
        Self { buffers, size }
    }

    pub fn of_buffer(self, buffer: BufferId) -> usize {
        self.buffers.get(buffer.index()).map_or(1, |it| self.of_elements(it.dtype, it.elements))
    }

    pub fn of(self, source: &Source) -> usize {
        match source {
            Source::Index => 0,
            Source::Device(buffer) => self.of_buffer(*buffer),
            Source::Host(data) => self.of_elements(data.dtype(), data.elements()),
            Source::Packed(packed) => self.of_elements(packed.dtype(), packed.elements()),
        }
    }

    /// Of all that `formula` reads.
    pub fn of_operands(self, formula: &Formula) -> usize {
        let mut sources = SmallVec::<[&Source; 8]>::new();
        for leaf in &formula.leaves {
            if !sources.contains(&&leaf.source) {
                sources.push(&leaf.source);
            }
        }
        sources.into_iter().map(|source| self.of(source)).sum()
    }

    pub fn of_elements(self, dtype: DataType, elements: usize) -> usize {
        /// Far more than any device binds, and small enough to be added up.
        const MANY: u64 = 1 << 20;
        let size = padded_size(dtype, elements);
        if size <= self.size { 1 } else { size.div_ceil(self.size).min(MANY) as usize }
    }
}
