//! Keeps workers out of a driver that shuts down, also where a session is never dropped.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, RwLock};

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
/// Each worker reads it for as long as it lives.
static WORKERS: RwLock<()> = RwLock::new(());
/// The process that they are threads of.
static OWNER: OnceLock<u32> = OnceLock::new();

pub(super) fn has_begun() -> bool {
    HAS_BEGUN.load(Ordering::Relaxed)
}

/// Does `work`, which must end soon once the exit [has begun](has_begun).
pub(super) fn postponed(work: impl FnOnce()) {
    let _working = WORKERS.read();
    work();
}

/// The child of a fork has no workers, and would wait for its parent's for ever.
pub(super) fn is_forked() -> bool {
    OWNER.get().is_some_and(|&owner| owner != std::process::id())
}

/// Exit handlers run in reverse order, so call this once a driver has compiled something.
pub(super) fn wait_for_workers_at_exit() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn wait() {
        HAS_BEGUN.store(true, Ordering::Relaxed);
        if !is_forked() {
            drop(WORKERS.write());
        }
    }
    OWNER.get_or_init(|| {
        // Windows ends all other threads before it shuts a library down.
        if cfg!(unix) {
            atexit(wait);
        }
        std::process::id()
    });
}
