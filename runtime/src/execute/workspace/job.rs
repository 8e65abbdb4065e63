//! What a workspace is given to run.

use opweave_kernels::BufferId;
use rustc_hash::FxHashMap;

use super::growth::Buckets;
use crate::execute::link::Link;
use crate::gpu::{Buffer, Gpu, Timer};
use crate::plan::Segment;

/// The buffers of a run that outlive its segments.
pub(crate) type Held = FxHashMap<BufferId, Buffer>;

/// A segment with the data of one run.
pub(crate) struct Job<'a> {
    pub segment: &'a Segment,
    pub link: &'a Link,
    /// The bytes of each of the segment's uploads.
    pub uploads: Vec<&'a [u8]>,
    pub held: &'a mut Held,
    /// The number of the run.
    pub run: u64,
    /// How many runs have begun, which is far more if this one is long.
    pub now: u64,
    pub buckets: Buckets,
    pub timer: Option<&'a Timer>,
    /// Whether its run goes on without hearing of its checks. It then has no downloads.
    pub defers_checks: bool,
}

impl Job<'_> {
    /// Whether its run waits to hear how it went.
    pub fn reports_back(&self) -> bool {
        self.segment.reports_back() && !self.defers_checks
    }

    /// The bytes of the largest upload that goes through staging. The host writes a larger one
    /// straight into its slot, which a job that is not waited for cannot lend to the next.
    pub fn largest_staged(&self, gpu: &Gpu) -> u64 {
        /// Copying less takes no longer than mapping a slot.
        const SMALL: u64 = 256 << 10;

        if gpu.shares_memory() && self.reports_back() { SMALL } else { u64::MAX }
    }
}
