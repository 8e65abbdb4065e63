//! Keeps a forked process away from its parent's GPU.
//!
//! A driver's threads do not survive `fork`, so in the child any call into it can wait forever,
//! even one that only frees a buffer.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;

use crate::error::Fail;

static DRIVER_LOADED: AtomicBool = AtomicBool::new(false);
static DRIVER_INHERITED: AtomicBool = AtomicBool::new(false);

/// Runs in the child of every `os.fork`.
#[pyfunction]
pub fn after_fork() {
    DRIVER_INHERITED.store(DRIVER_LOADED.load(Relaxed), Relaxed);
}

/// Must precede the opening of a device.
pub fn claim_driver() -> PyResult<()> {
    DRIVER_LOADED.store(true, Relaxed);
    check_driver()
}

fn check_driver() -> PyResult<()> {
    if DRIVER_INHERITED.load(Relaxed) {
        return Err(Fail::new_err(
            "this process was forked after its parent opened the GPU, and a GPU driver does not \
             survive a fork: fork before the first session, or use multiprocessing's \"spawn\" \
             start method",
        ));
    }
    Ok(())
}

/// A value that holds GPU resources. A forked process can neither reach it nor drop it.
pub struct Unforked<T>(ManuallyDrop<T>);

impl<T> Unforked<T> {
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }

    pub fn get(&self) -> PyResult<&T> {
        check_driver().map(|()| &*self.0)
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if !DRIVER_INHERITED.load(Relaxed) {
            // SAFETY: this is the only place that drops the value, and nothing reads it afterwards.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}
