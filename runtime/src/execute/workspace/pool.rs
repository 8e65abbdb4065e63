//! The buffers that a workspace's shaders bind, and their bind groups.

use std::ops::Range;

use opweave_kernels::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bound::BoundBatches;
use super::job::Job;
use super::kept::{Kept, missing_buffer};
use super::recycler::Recycler;
use super::sizes::Sizes;
use crate::gpu::{BindGroup, BoundCommand, BufferView, Gpu, Region, Usage};
use crate::plan::{Command, Location, UNIFORM_PAGE};

/// A driver keeps memory for each.
const MAX_BIND_GROUPS: usize = 1 << 14;
/// A buffer this small, such as a token from another session, costs no more than its bind group.
const NEGLIGIBLE_BYTES: u64 = 512;

#[derive(Default)]
pub(super) struct Pool {
    pub slots: Vec<Kept>,
    pub uniforms: Kept,
    /// What that holds.
    pub sent_uniforms: Vec<u8>,
    pub status: Kept,
    bind_groups: FxHashMap<BindGroupKey, BindGroup>,
    batches: BoundBatches,
    /// That of the weights in the bind groups.
    generation: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct BindGroupKey {
    pipeline: u64,
    uniform_page: usize,
    /// The id of each buffer, and where its binding starts.
    buffers: SmallVec<[(u64, u64); 8]>,
}

impl Pool {
    /// Makes the buffers large enough. Tells whether it has dropped the bind groups, which would
    /// keep replaced buffers and shed weights alive.
    pub fn reserve(&mut self, gpu: &Gpu, sizes: &Sizes, generation: u64) -> bool {
        let mut is_stale = std::mem::replace(&mut self.generation, generation) != generation;
        is_stale |= self.bind_groups.len() >= MAX_BIND_GROUPS;
        self.slots.resize(self.slots.len().max(sizes.slots.len()), Kept::default());
        let usage = if gpu.shares_memory() { Usage::SharedStorage } else { Usage::Storage };
        for (slot, &size) in self.slots.iter_mut().zip(&sizes.slots) {
            is_stale |= slot.reserve(gpu, size, usage);
        }
        is_stale |= self.uniforms.reserve(gpu, sizes.uniforms, Usage::Uniforms);
        self.status.reserve(gpu, sizes.status, Usage::Storage);
        if is_stale {
            self.bind_groups.clear();
            self.batches.clear();
            self.sent_uniforms.clear();
        }
        is_stale
    }

    /// Drops the bind groups that have any of these buffers.
    pub fn forget(&mut self, buffers: Vec<u64>) {
        if !buffers.is_empty() {
            self.batches.clear();
            let gone = FxHashSet::from_iter(buffers);
            self.bind_groups.retain(|key, _| !key.buffers.iter().any(|(id, _)| gone.contains(id)));
        }
    }

    pub fn find<'a>(&'a self, location: Location, job: &'a Job) -> Result<BufferView<'a>> {
        let buffer = match location {
            Location::Slot(slot) => self.slots[slot].get()?,
            Location::Held(buffer) => job.held.get(&buffer).ok_or_else(missing_buffer)?,
            Location::Status => self.status.get()?,
            Location::Weight(position) => {
                let Region { buffer, bytes } = &job.link.weights[position];
                return Ok(BufferView { buffer, bytes: bytes.clone() });
            }
        };
        Ok(BufferView { buffer, bytes: 0..buffer.size() })
    }

    /// A `batch` of commands with their buffers bound, and whether all their bind groups are kept.
    pub fn bind(
        &mut self,
        gpu: &Gpu,
        batch: Range<usize>,
        job: &Job,
        outputs: &Recycler,
    ) -> Result<(Vec<BoundCommand>, bool)> {
        let commands = &job.segment.outline.commands[batch.clone()];
        if let Some(known) = self.batches.find(job, batch.start) {
            return Ok((dispatches(commands, known, job), true));
        }
        let (mut bind_groups, mut are_kept) = (Vec::with_capacity(commands.len()), true);
        for command in commands {
            let (bind_group, is_kept) = self.bind_group(gpu, command, job, outputs)?;
            bind_groups.push(bind_group);
            are_kept &= is_kept;
        }
        let dispatches = dispatches(commands, &bind_groups, job);
        if are_kept {
            self.batches.insert(job, batch.start, bind_groups);
        }
        Ok((dispatches, are_kept))
    }

    /// That of a command, and whether it is kept.
    fn bind_group(
        &mut self,
        gpu: &Gpu,
        command: &Command,
        job: &Job,
        outputs: &Recycler,
    ) -> Result<(BindGroup, bool)> {
        let pipeline = &job.link.pipelines[command.shader];
        let buffers = command.bindings.iter().map(|&location| self.find(location, job));
        let buffers: SmallVec<[BufferView; 8]> = buffers.collect::<Result<_>>()?;
        let key = BindGroupKey {
            pipeline: pipeline.id,
            uniform_page: command.uniforms.start / UNIFORM_PAGE,
            buffers: buffers.iter().map(|view| (view.buffer.id(), view.bytes.start)).collect(),
        };
        Ok(match self.bind_groups.get(&key) {
            Some(known) => (known.clone(), true),
            None => {
                let start = (key.uniform_page * UNIFORM_PAGE) as u64;
                let bytes = start..start + command.uniforms.len() as u64;
                let uniforms = BufferView { buffer: self.uniforms.get()?, bytes };
                let bind_group = pipeline.bind(gpu, uniforms, &buffers)?;
                // A kept bind group keeps its buffers alive, so their end must be noticed.
                let is_followed = |(location, view): (&Location, BufferView)| {
                    !matches!(location, Location::Held(_))
                        || view.buffer.size() <= NEGLIGIBLE_BYTES
                        || outputs.follows(view.buffer)
                };
                let may_keep = command.bindings.iter().zip(buffers).all(is_followed)
                    && self.bind_groups.len() < MAX_BIND_GROUPS;
                self.bind_groups.extend(may_keep.then(|| (key, bind_group.clone())));
                (bind_group, may_keep)
            }
        })
    }
}

fn dispatches(commands: &[Command], bind_groups: &[BindGroup], job: &Job) -> Vec<BoundCommand> {
    let mut dispatches = Vec::with_capacity(commands.len());
    for (command, bind_group) in commands.iter().zip(bind_groups) {
        let first = (command.uniforms.start % UNIFORM_PAGE) as u32;
        let stride = command.counter.map_or(0, |counter| counter.stride);
        for repetition in 0..command.repetitions(&job.segment.uniforms) as u32 {
            dispatches.push(BoundCommand {
                pipeline: job.link.pipelines[command.shader].clone(),
                bind_group: bind_group.clone(),
                uniform_offset: first + repetition * stride,
                workgroups: job.segment.workgroups(command),
            });
        }
    }
    dispatches
}
