//! Shares work among threads where there are any.

use std::sync::{LazyLock, Mutex, PoisonError};

/// Does `work` on every item. The calling thread takes part, and does it all if no other starts.
pub(super) fn in_parallel<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
    /// Shader compilers recurse deeply.
    const STACK_SIZE: usize = 8 << 20;
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

    let threads = items.len().min(*CORES);
    if threads < 2 {
        return items.into_iter().for_each(work);
    }
    let queue = Mutex::new(items.into_iter());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let serve = || std::iter::from_fn(next).for_each(&work);
    std::thread::scope(|scope| {
        for _ in 1..threads {
            drop(std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, serve));
        }
        serve();
    });
}
