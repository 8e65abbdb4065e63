//! Runs that the host does not wait for.

use std::fmt;

use opweave_kernels::Result;
use parking_lot::Mutex;
use pollster::block_on;

use super::feed;
use super::options::RunOptions;
use super::outputs::Outputs;
use super::runs::Session;
use crate::execute::{Meter, Request};
use crate::gpu::{Device, Readback, Wait};
use crate::tensor::Value;

/// Tells whether the outputs of [`Session::run_ahead`] are right.
#[must_use = "the outputs are right only if the verdict holds"]
pub struct Verdict {
    device: Device,
    statuses: Vec<Readback>,
}

impl Session {
    /// Like [`run_with`](Self::run_with), but does not wait to hear whether the data has passed
    /// the model's checks, such as that of each index of a Gather.
    ///
    /// If all outputs [stay on the device](RunOptions::keep_on_device), they can so feed the next
    /// run while the GPU still works on this one. Should the verdict not hold, drop them and all
    /// that came of them, and call `run_with`: that gives the right outputs, or names the fault.
    pub fn run_ahead(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
        options: &RunOptions,
    ) -> Result<(Outputs, Verdict)> {
        let inputs = feed::arrange(self.model(), self.device(), inputs)?;
        let (wanted, statuses) = (options.select(self.model())?, Mutex::default());
        let request = self.request(&inputs, &wanted, options, Wait::Block)?;
        let request = Request { deferred: Some(&statuses), ..request };
        let values = block_on(self.executor.run(&request, &mut Meter::default()))?;
        let outputs = Outputs::new(self.model(), wanted.iter().map(|it| it.position).zip(values));
        Ok((outputs, Verdict { device: self.device().clone(), statuses: statuses.into_inner() }))
    }
}

impl Verdict {
    /// Waits for the run's checks, but for no later run, and tells whether all have passed.
    pub fn holds(self) -> Result<bool> {
        for status in self.statuses {
            if block_on(status.finished(self.device.gpu(), Wait::Block))?.read_word(0)? != 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl fmt::Debug for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verdict").finish_non_exhaustive()
    }
}
