//! The bind groups of the latest batches, which spare a run that repeats one a lookup for each command.

use std::sync::{Arc, Weak};

use opweave_kernels::BufferId;

use super::job::Job;
use crate::gpu::BindGroup;
use crate::plan::Outline;

/// A cache that grows goes round four outlines, each with two or three sets of outputs, and a chain
/// has one for each of its plans.
const MAX_BATCHES: usize = 32;

/// The latest is last.
#[derive(Default)]
pub(super) struct BoundBatches(Vec<BoundBatch>);

struct BoundBatch {
    outline: Weak<Outline>,
    first_command: usize,
    /// The id of each buffer that the job held.
    held: Vec<(BufferId, u64)>,
    bind_groups: Vec<BindGroup>,
}

impl BoundBatches {
    pub fn find(&self, job: &Job, first_command: usize) -> Option<&[BindGroup]> {
        let is_held =
            |(buffer, id): &(BufferId, u64)| job.held.get(buffer).is_some_and(|it| it.id() == *id);
        let fits = |batch: &&BoundBatch| {
            batch.outline.as_ptr() == Arc::as_ptr(&job.segment.outline)
                && batch.first_command == first_command
                && batch.held.len() == job.held.len()
                && batch.held.iter().all(is_held)
        };
        self.0.iter().rfind(fits).map(|batch| &batch.bind_groups[..])
    }

    pub fn insert(&mut self, job: &Job, first_command: usize, bind_groups: Vec<BindGroup>) {
        if self.0.len() == MAX_BATCHES {
            self.0.remove(0);
        }
        let outline = Arc::downgrade(&job.segment.outline);
        let held = job.held.iter().map(|(&buffer, memory)| (buffer, memory.id())).collect();
        self.0.push(BoundBatch { outline, first_command, held, bind_groups });
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
