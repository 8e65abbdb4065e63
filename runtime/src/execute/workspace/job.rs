//! What a plan asks of the GPU.

use std::sync::Arc;

use opweave_kernels::BufferId;
use opweave_kernels::trace::Buffer as Contents;
use smallvec::SmallVec;

use crate::gpu::{Buffer, Pipeline};

/// Where a job finds a buffer.
#[derive(Clone)]
pub(crate) enum Location {
    /// In the workspace's pool, for part of the job.
    Slot(usize),
    Weight(Buffer),
    /// It outlives the job, and is another one in every run.
    Held(BufferId),
    Status,
}

/// One dispatch of a job.
pub(crate) struct Command {
    pub pipeline: Arc<Pipeline>,
    pub bindings: SmallVec<[Location; 6]>,
    pub uniform_offset: u32,
}

/// The work between two waits for the GPU.
#[derive(Clone, Default)]
pub(crate) struct Job {
    pub commands: Arc<[Command]>,
    /// Those of a command start with its number of workgroups.
    pub uniforms: Vec<u8>,
    /// The bytes needed in each slot.
    pub slots: Vec<u64>,
    /// The slot of each piece of data that a run passes.
    pub uploads: Vec<usize>,
    /// The held buffers to create, with their sizes.
    pub creations: Vec<(BufferId, u64)>,
    /// The held buffers that are the memory of others, each with that other.
    pub extensions: Vec<(BufferId, BufferId)>,
    pub downloads: Vec<(Location, Contents)>,
    pub has_checks: bool,
}

impl Job {
    /// Changes a word of the uniforms of the command at `position`.
    pub fn set_uniform(&mut self, position: usize, word: usize, value: u32) {
        let start = self.commands[position].uniform_offset as usize + 4 * word;
        self.uniforms[start..start + 4].copy_from_slice(&value.to_ne_bytes());
    }

    /// Whether the host has to hear how it went.
    pub(super) fn reports_back(&self) -> bool {
        self.has_checks || !self.downloads.is_empty()
    }

    pub(super) fn workgroups(&self, command: &Command) -> u32 {
        bytemuck::pod_read_unaligned(&self.uniforms[command.uniform_offset as usize..][..4])
    }
}
