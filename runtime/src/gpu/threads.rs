//! The one pool of threads, which copies, encodes, compiles, computes and waits for the GPU.
//!
//! A browser has no threads, so there all work is done by whoever asks for it.

use std::sync::{LazyLock, Mutex, mpsc};

use async_lock::Semaphore;
use opweave_kernels::trace::Threads;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// More threads copy no faster.
pub(super) const MAX_COPIERS: usize = 8;
/// A device finishes its work in order, so more would be woken no sooner.
const MAX_WAITERS: usize = 4;
/// Shader compilers recurse deeply.
const STACK_SIZE: usize = 8 << 20;

/// It is apart from rayon's global pool, whose threads may all be waiting for a session.
struct Pool {
    threads: ThreadPool,
    cores: usize,
    /// A permit for each thread that may do slow work. The rest stay free for other sessions' runs.
    slow: Semaphore,
    /// Likewise, for waiting.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser calls back"))]
    waiting: Semaphore,
    /// Likewise, for work that no run has asked for. It gets at most half of the cores.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser does none"))]
    spare: Semaphore,
}

/// Kept, since starting a thread can take longer than copying its share.
static POOL: LazyLock<Option<Pool>> = LazyLock::new(|| {
    const MAX_SLOW: usize = 32;
    const MAX_SPARE: usize = 8;

    let cores = std::thread::available_parallelism().ok()?.get();
    // With more threads than cores, the longest item is less likely to start last.
    let slow = (2 * cores).min(MAX_SLOW) - 1;
    let spare = (cores / 2).clamp(1, MAX_SPARE);
    let threads = ThreadPoolBuilder::new()
        .num_threads(slow + spare + MAX_WAITERS + MAX_COPIERS)
        .stack_size(STACK_SIZE)
        .thread_name(|number| format!("opweave-{number}"))
        // Without a handler, a panic in spawned work would abort the process.
        .panic_handler(drop);
    let [slow, waiting, spare] = [slow, MAX_WAITERS, spare].map(Semaphore::new);
    Some(Pool { threads: threads.build().ok()?, cores, slow, waiting, spare })
});

impl Pool {
    /// The calling thread and so many helpers take items until none is left.
    fn share<T: Send>(&self, helpers: usize, items: Vec<T>, work: impl Fn(T) + Sync) {
        let queue = Mutex::new(items.into_iter());
        let serve = || std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(&work);
        let lead = || {
            self.threads.in_place_scope(|scope| {
                (0..helpers).for_each(|_| scope.spawn(|_| serve()));
                serve();
            });
        };
        // A thread of a rayon pool would run that pool's other jobs while it waits for the helpers,
        // and one of those might ask for a lock that the caller holds.
        match rayon_core::current_thread_index() {
            Some(_) => std::thread::scope(|scope| drop(scope.spawn(lead))),
            None => lead(),
        }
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
pub(crate) fn for_each_slow<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
    let Some(pool) = pool_for(&items) else { return items.into_iter().for_each(work) };
    let permits: Vec<_> = (1..items.len()).map_while(|_| pool.slow.try_acquire()).collect();
    pool.share(permits.len(), items, work);
}

/// The pool, as kernels compute with it on the host.
pub(crate) const THREADS: Threads = Threads {
    count: || POOL.as_ref().map_or(1, |pool| pool.cores),
    run: |pieces| for_each_slow(pieces, |piece| piece()),
};

/// Like [`for_each_slow`], until the work on some item fails.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn try_each_slow<T: Send, E: Send + Sync>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let failure = std::sync::OnceLock::new();
    for_each_slow(items, |item| {
        if failure.get().is_none()
            && let Err(error) = work(item)
        {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Does `other` on a thread of its own, if one can be had, while this one does its `own` work.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn side_by_side<A: Send, B>(
    other: impl Fn() -> A + Sync,
    own: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, &other);
        let own = own();
        let Ok(thread) = thread else { return (other(), own) };
        (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), own)
    })
}

/// Calls `wait`, which blocks, on another thread. `None` if it has panicked.
#[cfg(not(target_family = "wasm"))]
pub(super) async fn unblock<T: Send + 'static>(
    wait: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let Some(pool) = POOL.as_ref() else { return Some(wait()) };
    let permit = pool.waiting.acquire().await;
    let (sender, receiver) = futures_channel::oneshot::channel();
    pool.threads.spawn(move || drop((sender.send(wait()), permit)));
    receiver.await.ok()
}

/// Starts what `work` gives on each thread that is free for work that no run has asked for.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn fill_spare_threads<W: FnOnce() + Send + 'static>(work: impl Fn() -> W) {
    let Some(pool) = POOL.as_ref() else { return };
    let permits: Vec<_> = std::iter::from_fn(|| pool.spare.try_acquire()).collect();
    for permit in permits {
        let work = work();
        pool.threads.spawn(move || {
            work();
            drop(permit);
        });
    }
}

/// Starts `work` if a thread is free for work that no run has asked for.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn on_spare_thread(work: impl FnOnce() + Send + 'static) {
    let Some(pool) = POOL.as_ref() else { return };
    if let Some(permit) = pool.spare.try_acquire() {
        pool.threads.spawn(move || {
            work();
            drop(permit);
        });
    }
}

/// Starts `work`, and does not wait for it.
fn spawn(work: impl FnOnce() + wgpu::WasmNotSend + 'static) {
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
