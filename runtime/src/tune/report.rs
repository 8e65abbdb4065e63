//! What tuning a model has achieved.

use std::time::Duration;

/// What [`SessionBuilder::tune`](crate::SessionBuilder::tune) has tried, and what it has gained.
#[derive(Clone, Copy, Debug)]
pub struct TuneReport {
    pub(crate) shapes: usize,
    pub(crate) candidates: usize,
    pub(crate) improved: usize,
    pub(crate) before: Duration,
    pub(crate) after: Duration,
}

impl TuneReport {
    /// The different products of the model, each of which has several candidates.
    pub fn shapes(&self) -> usize {
        self.shapes
    }

    /// The candidates that were timed, for all shapes together.
    pub fn candidates(&self) -> usize {
        self.candidates
    }

    /// The shapes for which a candidate is kept that the profile would not have chosen.
    pub fn improved(&self) -> usize {
        self.improved
    }

    /// The median time of a run with the profile's choices.
    pub fn before(&self) -> Duration {
        self.before
    }

    /// The same with the choices that are kept. It is never longer.
    pub fn after(&self) -> Duration {
        self.after
    }
}
