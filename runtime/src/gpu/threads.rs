//! Shares work among threads where there are any.

use std::sync::{LazyLock, mpsc};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Kept, since starting a thread can take longer than copying its share. It is apart from rayon's
/// global pool, whose threads may all be waiting for a session. A browser has none.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    const MAX_THREADS: usize = 8;

    let threads = std::thread::available_parallelism().ok()?.get().min(MAX_THREADS);
    // Without a handler, a panic in spawned work would abort the process.
    let pool = ThreadPoolBuilder::new().num_threads(threads).panic_handler(drop);
    pool.thread_name(|number| format!("opweave-{number}")).build().ok()
});

/// Does `work`, which must be brief, on every item. The calling thread takes the last.
pub(crate) fn in_parallel<T: Send>(mut items: Vec<T>, work: impl Fn(T) + Sync) {
    let Some(pool) = (items.len() > 1).then(|| POOL.as_ref()).flatten() else {
        return items.into_iter().for_each(work);
    };
    let (own, work) = (items.pop(), &work);
    pool.in_place_scope(|scope| {
        items.into_iter().for_each(|item| scope.spawn(move |_| work(item)));
        own.into_iter().for_each(work);
    });
}

/// The result of brief work on another thread. Dropping it waits for that work, which might
/// otherwise be inside the driver when the process ends.
pub(crate) struct Pending<T>(mpsc::Receiver<T>);

impl<T: wgpu::WasmNotSend + 'static> Pending<T> {
    pub fn start(work: impl FnOnce() -> T + wgpu::WasmNotSend + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let serve = move || drop(sender.send(work()));
        #[cfg(not(target_family = "wasm"))]
        if let Some(pool) = POOL.as_ref() {
            pool.spawn(serve);
            return Self(receiver);
        }
        serve();
        Self(receiver)
    }

    /// `None` if the work has panicked.
    pub fn wait(self) -> Option<T> {
        self.0.recv().ok()
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        drop(self.0.recv());
    }
}

/// Like [`in_parallel`] for work that takes long, and would hold up the runs of other sessions.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn on_new_threads<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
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
