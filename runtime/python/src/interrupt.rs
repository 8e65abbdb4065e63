//! Lets Ctrl-C and `RunOptions.terminate` end a run that has released the GIL.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use pyo3::intern;
use pyo3::prelude::*;

use crate::error::Fail;

/// Taking the GIL can wait for another thread, so a run does it seldom, and a short run never.
const MILLISECONDS_BETWEEN_LOOKS: u64 = 100;

/// Watches the interpreter for the length of one run.
pub struct Watch {
    run_options: Option<Py<PyAny>>,
    start: Instant,
    /// In milliseconds from `start`.
    next_look: AtomicU64,
    raised: OnceLock<PyErr>,
}

impl Watch {
    /// Fails if the run should not even start.
    pub fn start(py: Python<'_>, run_options: Option<Py<PyAny>>) -> PyResult<Arc<Self>> {
        let next_look = MILLISECONDS_BETWEEN_LOOKS.into();
        let watch = Self { run_options, start: Instant::now(), next_look, raised: OnceLock::new() };
        watch.look(py)?;
        Ok(Arc::new(watch))
    }

    /// Whether the run should end. It is called without the GIL.
    pub fn is_interrupted(&self) -> bool {
        let now = self.start.elapsed().as_millis() as u64;
        if now >= self.next_look.load(Relaxed) {
            self.next_look.store(now + MILLISECONDS_BETWEEN_LOOKS, Relaxed);
            if let Some(Err(exception)) = Python::try_attach(|py| self.look(py)) {
                self.raised.get_or_init(|| exception);
            }
        }
        self.raised.get().is_some()
    }

    /// Raises what ended the run, such as `KeyboardInterrupt`.
    pub fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.raised.get().map_or(Ok(()), |exception| Err(exception.clone_ref(py)))
    }

    fn look(&self, py: Python<'_>) -> PyResult<()> {
        py.check_signals()?;
        match &self.run_options {
            Some(options) if options.getattr(py, intern!(py, "terminate"))?.is_truthy(py)? => {
                Err(Fail::new_err("the run was cancelled: RunOptions.terminate is set"))
            }
            _ => Ok(()),
        }
    }
}
