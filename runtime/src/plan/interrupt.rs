//! What ends a run early.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use opweave_kernels::{Result, ensure};

/// The caller's reasons to give up on a run.
#[derive(Clone, Default)]
pub(crate) struct Interrupt {
    pub condition: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    pub deadline: Option<Instant>,
}

impl Interrupt {
    /// Fails if the run should end. It reads the clock only for a deadline: a browser has none.
    pub fn check(&self) -> Result<()> {
        let is_cancelled = self.condition.as_ref().is_some_and(|condition| condition());
        ensure!(!is_cancelled, Cancelled, "the run was cancelled");
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        ensure!(!is_late, Cancelled, "the run was cancelled at its deadline");
        Ok(())
    }
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupt").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
