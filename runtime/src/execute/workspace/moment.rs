//! The clock by which what a workspace keeps for its next jobs grows old.

/// A job of a workspace.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    jobs: u64,
    /// How often the workspace has passed from one run to another.
    runs: u64,
    /// The number of the job's run.
    run: u64,
}

impl Moment {
    /// Sizes that are multiples of four have shaders of their own, so a size that grows by one goes
    /// round in four. A caller that feeds outputs back goes round two or three sets of them.
    const PATIENCE: u64 = 4;
    /// A run of more jobs most likely is a loop, whose jobs resemble their neighbours.
    const MAX_CHAIN: u64 = 32;

    pub fn advance(&mut self, run: u64) {
        self.jobs += 1;
        self.runs += u64::from(std::mem::replace(&mut self.run, run) != run);
    }

    /// Whether it is one of the last few jobs.
    pub fn is_fresh(self, now: Self) -> bool {
        now.jobs <= self.jobs + Self::PATIENCE
    }

    /// Whether it belongs to one of the last few runs, each of which may be a chain of jobs.
    pub fn may_recur(self, now: Self) -> bool {
        now.runs <= self.runs + Self::PATIENCE
            && now.jobs <= self.jobs + Self::PATIENCE * Self::MAX_CHAIN
    }
}
