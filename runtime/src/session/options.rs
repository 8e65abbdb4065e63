//! The settings of one run.

use std::sync::Arc;
use std::time::Instant;

use opweave_kernels::{Result, error};

use super::feed::names;
use crate::model::Model;
use crate::plan::{Interrupt, Wanted};

/// The settings of one run. By default it gives every output, in host memory.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    outputs: Option<Vec<String>>,
    on_device: Vec<String>,
    pub(crate) interrupt: Interrupt,
}

impl RunOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives only these outputs, in this order. The GPU skips what only the others need.
    pub fn outputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.outputs = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Leaves this output on the GPU, where it can be the input of another run.
    ///
    /// One whose type [cannot live there](crate::DataType::fits_gpu_buffer) comes to the host.
    /// If all outputs stay, the run may return while the GPU is still at work on them.
    pub fn keep_on_device(mut self, name: impl Into<String>) -> Self {
        self.on_device.push(name.into());
        self
    }

    /// Ends the run with [`Cancelled`](crate::ErrorKind::Cancelled) once `condition` holds.
    ///
    /// The run asks before it plans each node, while it waits for other runs, and as it hands work
    /// to the GPU, so the answer must be quick. The work that the GPU already has is finished first,
    /// which takes a fraction of a second unless one dispatch is longer. The session stays usable.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use std::sync::atomic::{AtomicBool, Ordering};
    ///
    /// let stop = Arc::new(AtomicBool::new(false));
    /// let seen = stop.clone();
    /// let options = opweave::RunOptions::new().cancel_when(move || seen.load(Ordering::Relaxed));
    /// // On any thread:
    /// stop.store(true, Ordering::Relaxed);
    /// ```
    pub fn cancel_when(mut self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.interrupt.condition = Some(Arc::new(condition));
        self
    }

    /// [Cancels](Self::cancel_when) the run if it is still going at `deadline`.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.interrupt.deadline = Some(deadline);
        self
    }

    /// The outputs to compute, in order.
    pub(super) fn select(&self, model: &Model) -> Result<Vec<Wanted>> {
        let declared = &model.0.outputs;
        let find = |name: &String| {
            declared.position(name).ok_or_else(|| {
                error!(
                    InvalidInput,
                    "the model has no output {name:?}; its outputs are {:?}",
                    names(declared)
                )
            })
        };
        let mut stays = vec![false; declared.len()];
        for name in &self.on_device {
            stays[find(name)?] = true;
        }
        let wanted = |position| Wanted { position, on_device: stays[position] };
        match &self.outputs {
            Some(names) => names.iter().map(|name| find(name).map(wanted)).collect(),
            None => Ok((0..declared.len()).map(wanted).collect()),
        }
    }
}
