//! Uses the buffers of outputs again once their tensors are gone.

use opweave_kernels::bucket;
use rustc_hash::FxHashMap;

use crate::gpu::{Buffer, Gpu, Usage};

/// The buffers that recent jobs have created or been given back.
#[derive(Default)]
pub(super) struct Recycler {
    /// By id, each with the last job that used it.
    buffers: FxHashMap<u64, (Buffer, u64)>,
    job: u64,
}

impl Recycler {
    /// A caller that feeds outputs back goes round two or three sets of them.
    const PATIENCE: u64 = 4;

    /// Sizes come in steps of a sixteenth, so that a slowly growing output seldom needs another.
    pub fn capacity(size: u64) -> u64 {
        let step = bucket(usize::try_from(size).unwrap_or(usize::MAX)) as u64 / 32;
        size.next_multiple_of(step.clamp(16, 1 << 20))
    }

    /// Starts a job on these buffers, and gives the ids of those that have been let go.
    pub fn start_job<'a>(&mut self, held: impl Iterator<Item = &'a Buffer>) -> Vec<u64> {
        self.job += 1;
        for buffer in held {
            self.buffers.entry(buffer.id()).and_modify(|(_, last)| *last = self.job);
        }
        let stale = self.buffers.extract_if(|_, (_, last)| *last + Self::PATIENCE < self.job);
        stale.map(|(id, _)| id).collect()
    }

    pub fn take(&mut self, gpu: &Gpu, size: u64) -> Buffer {
        let size = Self::capacity(size);
        let idle = self.idle().find(|buffer| buffer.size() == size).cloned();
        let buffer = idle.unwrap_or_else(|| Buffer::new(gpu, size, Usage::Storage));
        self.buffers.insert(buffer.id(), (buffer.clone(), self.job));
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
