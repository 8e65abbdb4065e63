//! Counts what a device creates.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub(super) struct Counters {
    pub pipelines: AtomicU64,
    pub buffers: AtomicU64,
    pub bind_groups: AtomicU64,
    pub bytes: AtomicU64,
}

impl Counters {
    pub fn read(&self) -> Statistics {
        let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        Statistics {
            pipelines: read(&self.pipelines),
            buffers: read(&self.buffers),
            bind_groups: read(&self.bind_groups),
            bytes: read(&self.bytes),
        }
    }
}

/// Counts of what a [`Device`](super::Device) has created. A run that only replays a plan changes none of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics {
    pipelines: u64,
    buffers: u64,
    bind_groups: u64,
    bytes: u64,
}

impl Statistics {
    /// Shaders compiled.
    pub fn pipelines_created(&self) -> u64 {
        self.pipelines
    }

    /// Buffers created, freed or not.
    pub fn buffers_created(&self) -> u64 {
        self.buffers
    }

    /// Bind groups created, freed or not.
    pub fn bind_groups_created(&self) -> u64 {
        self.bind_groups
    }

    /// The bytes of the buffers that exist now.
    pub fn allocated_bytes(&self) -> u64 {
        self.bytes
    }
}
