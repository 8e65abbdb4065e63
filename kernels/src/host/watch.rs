//! Notices when a kernel looks at data that the shapes of its inputs do not tell.
//!
//! Like the allowance, this belongs to the thread, because tensors are read without a context.

use std::cell::Cell;

thread_local! {
    static HAS_LOOKED: Cell<bool> = const { Cell::new(false) };
}

/// Does `work`, and tells whether it read a large weight or a value that was supplied to it.
pub(crate) fn watch<T>(work: impl FnOnce() -> T) -> (T, bool) {
    HAS_LOOKED.set(false);
    let result = work();
    (result, HAS_LOOKED.get())
}

pub(crate) fn note_look() {
    HAS_LOOKED.set(true);
}
