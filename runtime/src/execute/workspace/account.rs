//! Adds up the memory of a session's workspaces.

use std::sync::Arc;

use opweave_kernels::Result;
use parking_lot::Mutex;

/// The bytes of all its shares.
#[derive(Default)]
pub(crate) struct Account(Arc<Mutex<u64>>);

/// The bytes of one workspace, which are given back when it is dropped.
pub(crate) struct Share {
    total: Arc<Mutex<u64>>,
    own: u64,
}

impl Account {
    pub fn share(&self) -> Share {
        Share { total: self.0.clone(), own: 0 }
    }
}

impl Share {
    pub(super) fn bytes(&self) -> u64 {
        self.own
    }

    /// Makes it `bytes`, if the total then `fits`.
    pub(super) fn try_set(&mut self, bytes: u64, fits: impl Fn(u64) -> Result<()>) -> Result<()> {
        let mut total = self.total.lock();
        let wanted = *total - self.own + bytes;
        fits(wanted)?;
        (*total, self.own) = (wanted, bytes);
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        *self.total.lock() -= self.own;
    }
}
