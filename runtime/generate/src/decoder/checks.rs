//! When the host hears whether a run's data has passed the model's checks.

use opweave::{Outputs, Result, RunOptions, Session, Tensor, Verdict};

pub enum Checks {
    /// Each run is waited for, and names its fault.
    Awaited,
    /// No run is waited for. Their outputs count only if these hold.
    Deferred(Vec<Verdict>),
}

impl Checks {
    pub(super) fn run(
        &mut self,
        session: &Session,
        inputs: Vec<(&str, Tensor)>,
        options: &RunOptions,
    ) -> Result<Outputs> {
        let Self::Deferred(verdicts) = self else { return session.run_with(inputs, options) };
        let (outputs, verdict) = session.run_ahead(inputs, options)?;
        verdicts.push(verdict);
        Ok(outputs)
    }

    /// Waits for the runs so far, and tells whether their outputs count.
    pub fn hold(&mut self) -> Result<bool> {
        let Self::Deferred(verdicts) = self else { return Ok(true) };
        verdicts.drain(..).try_fold(true, |all, verdict| Ok(verdict.holds()? && all))
    }
}
