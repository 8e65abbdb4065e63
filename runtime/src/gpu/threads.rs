//! Shares work among threads where there are any.

use std::sync::LazyLock;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Kept, since starting a thread can take longer than copying its share. It is apart from rayon's
/// global pool, whose threads may all be waiting for a session. A browser has none.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    const MAX_THREADS: usize = 8;

    let threads = std::thread::available_parallelism().ok()?.get().min(MAX_THREADS);
    let pool = ThreadPoolBuilder::new().num_threads(threads);
    pool.thread_name(|number| format!("opweave-{number}")).build().ok()
});

/// Does `work`, which must be brief, on every item. The calling thread takes the last.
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

/// Does `aside`, which must be brief, on another thread while this one does `here`.
#[cfg(not(target_family = "wasm"))]
pub(super) fn join(aside: impl FnOnce() + Send, here: impl FnOnce()) {
    let Some(pool) = POOL.as_ref() else {
        aside();
        return here();
    };
    pool.in_place_scope(|scope| {
        scope.spawn(|_| aside());
        here();
    });
}

#[cfg(target_family = "wasm")]
pub(super) fn join(aside: impl FnOnce(), here: impl FnOnce()) {
    aside();
    here();
}

/// Like [`in_parallel`] for work that takes long, and would hold up the runs of other sessions.
#[cfg(not(target_family = "wasm"))]
pub(super) fn on_new_threads<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
    use std::sync::Mutex;
    use std::thread;

    const MAX_THREADS: usize = 32;
    /// Shader compilers recurse deeply.
    const STACK_SIZE: usize = 8 << 20;

    // With more threads than cores, the longest item is less likely to start last.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = items.len().min(2 * cores).min(MAX_THREADS);
    let queue = Mutex::new(items.into_iter());
    let serve = || std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads {
            let builder = thread::Builder::new().name("opweave-compile".into());
            // The others do the share of one that does not start.
            drop(builder.stack_size(STACK_SIZE).spawn_scoped(scope, serve));
        }
        serve();
    });
}
