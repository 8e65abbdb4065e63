//! Who may write the headroom of a cache that grows.

use std::sync::atomic::Ordering;

use crate::gpu::Buffer;

/// The sole right to append to the longest tensor in a buffer.
///
/// Reference counts cannot grant it, since callers hold the past during the run.
pub(super) struct Claim {
    buffer: Buffer,
    length: usize,
}

const CLAIMED: usize = usize::MAX;

impl Claim {
    /// `None` if a tensor longer than `length` has been made, or another run is making one.
    pub fn new(buffer: &Buffer, length: usize) -> Option<Self> {
        let longest = buffer.longest();
        longest.compare_exchange(length, CLAIMED, Ordering::AcqRel, Ordering::Acquire).ok()?;
        Some(Self { buffer: buffer.clone(), length })
    }
}

/// Unless a longer tensor has come of it, whatever was appended is free to be overwritten.
impl Drop for Claim {
    fn drop(&mut self) {
        let longest = self.buffer.longest();
        _ = longest.compare_exchange(CLAIMED, self.length, Ordering::AcqRel, Ordering::Acquire);
    }
}

/// Says that a tensor with so many items has been made in `buffer`.
pub(super) fn set_longest(buffer: &Buffer, length: usize) {
    buffer.longest().store(length, Ordering::Release);
}
