//! When caches grow in place, and who may write their headroom.

use std::sync::atomic::Ordering;

use opweave_kernels::Headroom;

use crate::gpu::Buffer;

/// How a run lets inputs on the device grow into outputs that stay there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Growth {
    /// In place, as long as each sequence goes on where it last ended. Shaders check that.
    Assumed,
    /// Into new buffers, after reading where the sequences end. The next run can assume that.
    Measured,
    None,
}

/// Spaces out the runs that assume, while they keep proving wrong. Each costs a second attempt.
#[derive(Default)]
pub(super) struct BackOff {
    /// The first run that may assume again, once one has been wrong. The run before it measures.
    resumes_at: Option<u64>,
    /// How many runs it has waited for.
    pause: u64,
}

impl BackOff {
    const MAX_PAUSE: u64 = 256;
    /// If an assumption has served for so many runs, its failure says nothing about the next.
    const RUNS_THAT_PAY: u64 = 8;

    pub fn growth(&self, run: u64) -> Growth {
        match self.resumes_at.map_or(0, |first| first.saturating_sub(run)) {
            0 => Growth::Assumed,
            1 => Growth::Measured,
            _ => Growth::None,
        }
    }

    /// Notes that `run` has assumed something wrong, and tells how to try it again.
    pub fn after_miss(&mut self, run: u64) -> Growth {
        let recurs = self.resumes_at.is_some_and(|first| run < first + Self::RUNS_THAT_PAY);
        self.wait(run, if recurs { (2 * self.pause + 1).min(Self::MAX_PAUSE) } else { 0 })
    }

    /// Likewise for a run that cannot append whatever it knows.
    pub fn after_failure(&mut self, run: u64) -> Growth {
        self.wait(run, Self::MAX_PAUSE)
    }

    fn wait(&mut self, run: u64, pause: u64) -> Growth {
        *self = Self { resumes_at: Some(run + 1 + pause), pause };
        self.growth(run)
    }
}

/// The sole right to append to the longest tensor in a buffer.
///
/// Reference counts cannot grant it, since callers hold the past during the run.
pub(super) struct Claim {
    buffer: Buffer,
    /// The longest length afterwards, unless a longer tensor has come of it.
    leaves: usize,
}

const CLAIMED: usize = usize::MAX;
/// Gaps may hold what a failed run has appended, so no tensor can be read in place again.
const SPOILED: usize = usize::MAX - 1;

impl Claim {
    /// `None` if a longer tensor has been made, or another run is making one.
    pub fn new(buffer: &Buffer, headroom: &Headroom) -> Option<Self> {
        let (longest, length) = (buffer.longest(), headroom.length);
        longest.compare_exchange(length, CLAIMED, Ordering::AcqRel, Ordering::Acquire).ok()?;
        let leaves = if headroom.has_gaps() { SPOILED } else { length };
        Some(Self { buffer: buffer.clone(), leaves })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let longest = self.buffer.longest();
        _ = longest.compare_exchange(CLAIMED, self.leaves, Ordering::AcqRel, Ordering::Acquire);
    }
}

/// Says that a tensor with so many items has been made in `buffer`.
pub(super) fn set_longest(buffer: &Buffer, length: usize) {
    buffer.longest().store(length, Ordering::Release);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_miss_is_measured_at_once() {
        let mut back_off = BackOff::default();
        for run in [0, 20, 40] {
            assert_eq!(back_off.growth(run), Growth::Assumed);
            assert_eq!(back_off.after_miss(run), Growth::Measured);
        }
    }

    #[test]
    fn assumptions_that_always_fail_become_rare() {
        let (mut back_off, mut misses) = (BackOff::default(), Vec::new());
        for run in 0..1000 {
            if back_off.growth(run) == Growth::Assumed {
                back_off.after_miss(run);
                misses.push(run);
            }
        }
        assert_eq!(misses, [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 768]);
        assert_eq!(back_off.growth(1024), Growth::Measured);
    }
}
