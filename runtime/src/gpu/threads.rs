//! The one pool of threads, which copies, encodes, compiles and waits for the GPU.
//!
//! A browser has no threads, so there all work is done by whoever asks for it.

use std::sync::{LazyLock, Mutex, mpsc};

use async_lock::Semaphore;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// More threads copy no faster.
pub(super) const MAX_COPIERS: usize = 8;

/// It is apart from rayon's global pool, whose threads may all be waiting for a session.
struct Pool {
    threads: ThreadPool,
    cores: usize,
    /// A permit for each thread that may do slow work. The rest stay free for other sessions' runs.
    slow: Semaphore,
}

/// Kept, since starting a thread can take longer than copying its share.
static POOL: LazyLock<Option<Pool>> = LazyLock::new(|| {
    const MAX_SLOW: usize = 32;
    /// Shader compilers recurse deeply.
    const STACK_SIZE: usize = 8 << 20;

    let cores = std::thread::available_parallelism().ok()?.get();
    // With more threads than cores, the longest item is less likely to start last.
    let slow = (2 * cores).min(MAX_SLOW) - 1;
    let threads = ThreadPoolBuilder::new()
        .num_threads(slow + MAX_COPIERS)
        .stack_size(STACK_SIZE)
        .thread_name(|number| format!("opweave-{number}"))
        // Without a handler, a panic in spawned work would abort the process.
        .panic_handler(drop);
    Some(Pool { threads: threads.build().ok()?, cores, slow: Semaphore::new(slow) })
});

impl Pool {
    /// The calling thread and so many helpers take items until none is left.
    fn share<T: Send>(&self, helpers: usize, items: Vec<T>, work: impl Fn(T) + Sync) {
        let queue = Mutex::new(items.into_iter());
        let serve = || std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(&work);
        self.threads.in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| serve()));
            serve();
        });
    }
}

fn pool_for<T>(items: &[T]) -> Option<&'static Pool> {
    if items.len() > 1 { POOL.as_ref() } else { None }
}

/// Does `work`, which must be brief, on every item.
pub(super) fn for_each<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
    match pool_for(&items) {
        Some(pool) => pool.share(pool.cores.min(items.len() - 1), items, work),
        None => items.into_iter().for_each(work),
    }
}

/// Like [`for_each`], for work that may take seconds.
#[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser compiles by itself"))]
pub(super) fn for_each_slow<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
    let Some(pool) = pool_for(&items) else { return items.into_iter().for_each(work) };
    let permits: Vec<_> = (1..items.len()).map_while(|_| pool.slow.try_acquire()).collect();
    pool.share(permits.len(), items, work);
}

/// Starts `work`, and does not wait for it.
pub(super) fn spawn(work: impl FnOnce() + wgpu::WasmNotSend + 'static) {
    #[cfg(not(target_family = "wasm"))]
    if let Some(pool) = POOL.as_ref() {
        return pool.threads.spawn(work);
    }
    work();
}

/// The result of brief work on another thread. Dropping it waits for that work, which might
/// otherwise be inside the driver when the process ends.
pub(crate) struct Pending<T>(mpsc::Receiver<T>);

impl<T: wgpu::WasmNotSend + 'static> Pending<T> {
    pub fn start(work: impl FnOnce() -> T + wgpu::WasmNotSend + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        spawn(move || drop(sender.send(work())));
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
