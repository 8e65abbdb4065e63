//! Fills large results on several threads.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use crate::types::Result;

/// The least work, in elements that are visited, for which starting a thread pays.
const WORK_PER_THREAD: usize = 1 << 17;
/// More gain nothing, since memory sets the pace.
const MAX_THREADS: usize = 8;

/// Asking reads several files.
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// Cuts `results` into parts of whole `units`, and calls `fill` with the number of the first unit of
/// each and the part. The error of the first part that fails is the result.
pub(crate) fn fill_in_parts<T: Send>(
    results: &mut [T],
    unit: usize,
    work: usize,
    fill: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let wanted = (work / WORK_PER_THREAD).min(MAX_THREADS);
    if wanted < 2 || cfg!(target_family = "wasm") {
        return fill(0, results);
    }
    let threads = wanted.min(*CORES);
    let units_each = results.len().div_ceil(unit * threads).max(1);
    thread::scope(|scope| {
        let mut parts = results.chunks_mut(units_each * unit).zip((0..).step_by(units_each));
        let own = parts.next();
        let fill = &fill;
        let others: Vec<_> = parts.map(|(part, at)| scope.spawn(move || fill(at, part))).collect();
        own.map_or(Ok(()), |(part, at)| fill(at, part))?;
        others.into_iter().try_for_each(|other| {
            other.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
        })
    })
}
