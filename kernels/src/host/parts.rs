//! Fills large results on several threads.

use crate::types::Result;

/// The least work, in elements that are visited, for which another thread pays.
const WORK_PER_PART: usize = 1 << 17;
/// More gain nothing, since memory sets the pace.
const MAX_PARTS: usize = 8;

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
        let parts = results.chunks_mut(units_each * unit).zip((0..).step_by(units_each));
        let (fill, mut outcomes) = (&fill, vec![Ok(()); count]);
        let pieces = parts.zip(&mut outcomes).map(|((part, first), outcome)| -> Piece {
            Box::new(move || *outcome = fill(first, part))
        });
        (self.run)(pieces.collect());
        outcomes.into_iter().collect()
    }
}
