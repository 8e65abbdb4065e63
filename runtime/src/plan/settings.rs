//! What all plans of a session are made for.

use opweave_kernels::Capabilities;
use opweave_kernels::trace::Threads;

#[derive(Clone)]
pub(crate) struct Settings {
    pub capabilities: Capabilities,
    /// Whether steps are fused.
    pub fuses: bool,
    /// What the offset of each dispatch's uniforms is a multiple of.
    pub uniform_alignment: usize,
    /// About how many operations one submission may hold.
    pub batch_work: u64,
    /// Whether the system ends a submission that takes long.
    pub has_watchdog: bool,
    /// Those that share what the host computes.
    pub threads: Threads,
}

#[cfg(any(test, fuzzing))]
impl Settings {
    /// For planning without a device.
    pub const BASELINE: Self = Self {
        capabilities: Capabilities::BASELINE,
        fuses: true,
        uniform_alignment: 256,
        batch_work: u64::MAX,
        has_watchdog: true,
        threads: Threads::NONE,
    };
}
