//! Uses the buffers of outputs again once their tensors are gone.

use std::sync::atomic::Ordering;

use opweave_kernels::bucket;
use rustc_hash::FxHashMap;

use super::moment::Moment;
use crate::gpu::{Buffer, Gpu, Usage};

/// The buffers that recent jobs have created or been given back.
#[derive(Default)]
pub(super) struct Recycler {
    /// By id, each with the last job that used it.
    buffers: FxHashMap<u64, (Buffer, Moment)>,
    now: Moment,
}

impl Recycler {
    /// So many bytes may wait for the next run, in which the plans of a chain hand them over again.
    const MAX_WAITING: u64 = 16 << 20;
    /// A smaller buffer has no spare room worth saving.
    const SMALL: u64 = 64 << 10;
    const LARGE_CACHE: u64 = 2 << 20;

    /// Sizes come in steps of a sixteenth, so that a slowly growing output seldom needs another.
    pub fn capacity(size: u64) -> u64 {
        let top = bucket(usize::try_from(size).unwrap_or(usize::MAX)) as u64;
        let step = if size <= Self::SMALL { top } else { top / 32 };
        size.next_multiple_of(step.clamp(16, 1 << 20))
    }

    /// Starts a job on these buffers, and gives the ids of those that have been let go.
    pub fn start_job<'a>(
        &mut self,
        now: Moment,
        held: impl Iterator<Item = &'a Buffer>,
    ) -> Vec<u64> {
        self.now = now;
        for buffer in held {
            self.buffers.entry(buffer.id()).and_modify(|(_, last)| *last = now);
        }
        let mut waiting = 0;
        let stale = self.buffers.extract_if(|_, (buffer, last)| {
            if last.is_fresh(now) {
                return false;
            }
            let waits = last.may_recur(now) && waiting + buffer.size() <= Self::MAX_WAITING;
            waiting += if waits { buffer.size() } else { 0 };
            !waits
        });
        stale.map(|(id, _)| id).collect()
    }

    /// Lets go of the large caches that nobody has, and that one of those `held` has outgrown.
    /// Gives their ids.
    pub fn drop_outgrown<'a>(&mut self, held: impl Iterator<Item = &'a Buffer>) -> Vec<u64> {
        let is_cache = |buffer: &&Buffer| buffer.longest().load(Ordering::Relaxed) > 0;
        let outgrown =
            Self::LARGE_CACHE..held.filter(is_cache).map(Buffer::size).min().unwrap_or(0);
        if outgrown.is_empty() {
            return Vec::new();
        }
        let is_left = |buffer: &Buffer| {
            outgrown.contains(&buffer.size()) && is_cache(&buffer) && buffer.is_unshared()
        };
        self.buffers.extract_if(|_, (buffer, _)| is_left(buffer)).map(|(id, _)| id).collect()
    }

    pub fn take(&mut self, gpu: &Gpu, size: u64) -> Buffer {
        let size = Self::capacity(size);
        // Always choosing alike lets a run find the bind groups of the one before.
        let fitting = self.idle().filter(|buffer| buffer.size() == size);
        let idle = fitting.min_by_key(|buffer| buffer.id()).cloned();
        let buffer = idle.unwrap_or_else(|| Buffer::new(gpu, size, Usage::Storage));
        self.buffers.insert(buffer.id(), (buffer.clone(), self.now));
        buffer
    }

    /// Whether [`start_job`](Self::start_job) will tell when it is let go.
    pub fn follows(&self, buffer: &Buffer) -> bool {
        self.buffers.contains_key(&buffer.id())
    }

    /// The buffers that nobody else has.
    pub fn idle(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.values().map(|(buffer, _)| buffer).filter(|buffer| buffer.is_unshared())
    }
}
