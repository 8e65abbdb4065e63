//! Shares work among threads where there are any.

use std::sync::LazyLock;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Kept, since starting a thread can take longer than copying its share. It is apart from rayon's
/// global pool, whose threads may all be waiting for a session. A browser has none.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    const MAX_THREADS: usize = 16;
    /// Shader compilers recurse deeply.
    const STACK_SIZE: usize = 8 << 20;

    let threads = std::thread::available_parallelism().ok()?.get().min(MAX_THREADS);
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE);
    pool.thread_name(|number| format!("opweave-{number}")).build().ok()
});

/// Does `work` on every item. The calling thread takes the last.
pub(super) fn in_parallel<T: Send>(mut items: Vec<T>, work: impl Fn(T) + Sync) {
    let Some(pool) = (items.len() > 1).then(|| POOL.as_ref()).flatten() else {
        return items.into_iter().for_each(work);
    };
    let (own, work) = (items.pop(), &work);
    pool.in_place_scope(|scope| {
        items.into_iter().for_each(|item| scope.spawn(move |_| work(item)));
        own.into_iter().for_each(work);
    });
}
