//! Bounds the time and memory that a model can make the host spend.
//!
//! A broadcast costs a model a few bytes however large it is, so the size of a file bounds nothing.
//! The allowance belongs to the thread, because tensors are made and read without a context.

use std::cell::Cell;

use crate::types::{Result, ensure};

thread_local! {
    static CURRENT: Cell<Allowance> = const { Cell::new(Allowance::new(usize::MAX)) };
}

/// How many elements the host may compute, copy or read.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    total: usize,
    left: usize,
}

impl Allowance {
    /// An allowance of so many elements.
    pub const fn new(elements: usize) -> Self {
        Self { total: elements, left: elements }
    }

    /// Does `work` at the expense of this allowance.
    pub fn pay_for<T>(&mut self, work: impl FnOnce() -> T) -> T {
        /// Also after a panic, the thread gets its former allowance back.
        struct Restore(Allowance);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }

        let _former = Restore(CURRENT.replace(*self));
        let result = work();
        *self = CURRENT.get();
        result
    }
}

/// Takes `elements` from the allowance in force, before they are worked on.
pub(crate) fn spend(elements: usize) -> Result<()> {
    let Allowance { total, left } = CURRENT.get();
    if total == usize::MAX {
        return Ok(());
    }
    ensure!(
        elements <= left,
        OutOfMemory,
        "too large for the host: {} elements exceed the limit host_elements of {total}",
        elements.saturating_add(total - left)
    );
    CURRENT.set(Allowance { total, left: left - elements });
    Ok(())
}

/// A string costs as much as the numbers that would fill its memory.
pub(super) fn spend_on_text(text: &str) -> Result<()> {
    spend(text.len() / size_of::<u64>())
}
