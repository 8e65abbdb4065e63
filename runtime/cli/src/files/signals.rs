//! Puts off Ctrl-C and `kill` until there is nothing left to clean up.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// A signal that arrives while this exists ends the process only when this is dropped.
#[derive(Default)]
pub struct Postponement {
    signal: Arc<AtomicUsize>,
    is_over: Arc<AtomicBool>,
}

impl Postponement {
    pub fn begin() -> io::Result<Self> {
        let postponement = Self::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, postponement.signal.clone(), signal as usize)?;
            // A handler cannot be taken back, so from then on it does what the system would.
            flag::register_conditional_default(signal, postponement.is_over.clone())?;
        }
        Ok(postponement)
    }

    /// The signal that has arrived, if any.
    pub fn pending(&self) -> Option<c_int> {
        Some(self.signal.load(Ordering::SeqCst) as c_int).filter(|&signal| signal != 0)
    }
}

impl Drop for Postponement {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
        if let Some(signal) = self.pending() {
            low_level::emulate_default_handler(signal).ok();
        }
    }
}
