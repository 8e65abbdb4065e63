//! Staging in several buffers, so that the host fills or empties one while the GPU copies another.
//!
//! wgpu lets only one of the two have a buffer at a time.

use opweave_kernels::Result;
use smallvec::SmallVec;

use super::kept::missing_buffer;
use crate::gpu::{Buffer, Gpu, Usage};

/// Less takes no longer to copy than to submit.
const LEAST_PIECE: u64 = 4 << 20;
const MAX_PIECES: u64 = 4;

#[derive(Default)]
pub(super) struct Pieces {
    /// Of all but the last.
    piece_size: u64,
    size: u64,
    /// The last one comes first. Those that a job has taken are missing.
    buffers: SmallVec<[Buffer; 1]>,
}

/// The bytes of an item that lie in one piece.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Share {
    pub piece: usize,
    pub in_piece: u64,
    pub in_item: u64,
    pub size: u64,
}

impl Pieces {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Makes them at least so large together.
    pub fn reserve(&mut self, gpu: &Gpu, size: u64, usage: Usage) {
        if self.size >= size {
            return;
        }
        self.buffers.clear();
        let piece_size = size.div_ceil(MAX_PIECES).next_multiple_of(16).max(LEAST_PIECE);
        let piece = |at| Buffer::new(gpu, piece_size.min(size - at * piece_size), usage);
        let buffers = (0..size.div_ceil(piece_size)).rev().map(piece).collect();
        *self = Self { piece_size, size, buffers };
    }

    /// Where an item of `size` bytes lies that starts at `offset`.
    pub fn shares(&self, offset: u64, size: u64) -> impl Iterator<Item = Share> + use<> {
        let (piece_size, mut in_item) = (self.piece_size, 0);
        std::iter::from_fn(move || {
            let (piece, in_piece) =
                ((offset + in_item) / piece_size, (offset + in_item) % piece_size);
            let size = (size - in_item).min(piece_size - in_piece);
            in_item += size;
            (size > 0).then(|| Share {
                piece: piece as usize,
                in_piece,
                in_item: in_item - size,
                size,
            })
        })
    }

    pub fn take_next(&mut self) -> Result<Buffer> {
        self.buffers.pop().ok_or_else(missing_buffer)
    }

    /// Takes back all that were taken, in the order that they were.
    pub fn restore(&mut self, taken: impl DoubleEndedIterator<Item = Buffer>) {
        self.buffers.extend(taken.rev());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_cut_at_the_ends_of_pieces() {
        let pieces = Pieces { piece_size: 64, ..Pieces::default() };
        let shares = |offset, size| {
            let numbers = |it: Share| [it.piece as u64, it.in_piece, it.in_item, it.size];
            pieces.shares(offset, size).map(numbers).collect::<Vec<_>>()
        };
        assert_eq!(shares(48, 85), [[0, 48, 0, 16], [1, 0, 16, 64], [2, 0, 80, 5]]);
        assert_eq!(shares(64, 64), [[1, 0, 0, 64]]);
        assert!(shares(64, 0).is_empty());
    }
}
