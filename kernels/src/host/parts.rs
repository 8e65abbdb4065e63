//! Fills large results on several threads.

use std::ops::Range;

use super::lanes::{self, Lane};
use crate::types::{DataType, Result};

/// The least work, in elements that are visited, for which another thread pays.
const WORK_PER_PART: usize = 1 << 17;
/// More take longer to wake than they save.
const MAX_PARTS: usize = 16;

/// A part of a computation.
pub type Piece<'a> = Box<dyn FnOnce() + Send + 'a>;

/// The threads that the runtime lends to kernels, which start none of their own.
#[derive(Clone, Copy)]
pub struct Threads {
    /// How many can work at once.
    pub count: fn() -> usize,
    /// Returns when all pieces are done.
    pub run: fn(Vec<Piece>),
}

impl Threads {
    /// Only the calling one.
    pub const NONE: Self =
        Self { count: || 1, run: |pieces| pieces.into_iter().for_each(|piece| piece()) };

    /// Cuts `results` into parts of whole `units`, and calls `fill` with the number of the first
    /// unit of each and the part. The error of the first part that fails is the result.
    pub(super) fn fill_in_parts<T: Send>(
        self,
        results: &mut [T],
        unit: usize,
        work: usize,
        fill: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let wanted = (work / WORK_PER_PART).min(MAX_PARTS);
        if wanted < 2 {
            return fill(0, results);
        }
        let count = wanted.min((self.count)());
        let units_each = results.len().div_ceil(unit * count).max(1);
        let parts = results.chunks_mut(units_each * unit);
        let (fill, mut outcomes) = (&fill, vec![None; parts.len()]);
        let parts = parts.zip((0..).step_by(units_each));
        let pieces = parts.zip(&mut outcomes).map(|((part, first), outcome)| -> Piece {
            Box::new(move || *outcome = Some(fill(first, part)))
        });
        (self.run)(pieces.collect());
        outcomes.into_iter().try_for_each(|outcome| outcome.expect("every piece is run"))
    }
}

/// What remains to be written of a part of a result.
pub(crate) struct Part<'a> {
    pub(super) dtype: DataType,
    pub(super) bytes: &'a mut [u8],
}

impl Part<'_> {
    /// Has `threads` call `fill` with parts of it that are whole `units`, and their indices.
    pub(super) fn share(
        self,
        unit: usize,
        work: usize,
        threads: Threads,
        fill: impl Fn(Range<usize>, &mut Part) -> Result<()> + Sync,
    ) -> Result<()> {
        let (dtype, size) = (self.dtype, self.dtype.size_in_bytes(1).unwrap_or(1));
        threads.fill_in_parts(self.bytes, unit * size, work, |first, bytes| {
            let first = first * unit;
            fill(first..first + bytes.len() / size, &mut Part { dtype, bytes })
        })
    }

    /// Writes the next numbers, and leaves anything in `values`.
    pub fn push(&mut self, values: &mut [Lane]) {
        lanes::encode(values, self.dtype);
        match self.dtype.bits() {
            Some(8) => self.push_bytes::<1>(values),
            Some(16) => self.push_bytes::<2>(values),
            Some(32) => self.push_bytes::<4>(values),
            _ => self.push_bytes::<8>(values),
        }
    }

    fn push_bytes<const SIZE: usize>(&mut self, values: &[Lane]) {
        let (next, rest) = std::mem::take(&mut self.bytes).split_at_mut(values.len() * SIZE);
        for (element, value) in next.as_chunks_mut::<SIZE>().0.iter_mut().zip(values) {
            element.copy_from_slice(&value.to_le_bytes()[..SIZE]);
        }
        self.bytes = rest;
    }
}
