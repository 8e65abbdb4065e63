//! Runs jobs in the buffers and bind groups that a session keeps between runs.

mod flight;
mod job;
mod passes;
mod recycle;
mod room;
mod staging;

use opweave_kernels::{BufferId, HostData, Result, error};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wgpu::BufferUsages;

use self::flight::Flight;
pub(crate) use self::job::{Command, Job, Location};
use self::passes::{Dispatch, Passes};
use self::recycle::Recycler;
use crate::gpu::buffer::STORAGE;
use crate::gpu::transfer::UPLOAD;
use crate::gpu::{Buffer, Gpu, Timer, Wait};

/// How much larger buffers get when every free input size rises to the top of its bucket.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Growth(pub f64);

impl Growth {
    pub const NONE: Self = Self(1.0);
    /// Beyond these, spare room costs more than allocating again.
    const MAX_FACTOR: f64 = 4.0;
    const MAX_SPARE: u64 = 64 << 20;

    fn capacity(self, size: u64) -> u64 {
        let grown = (size as f64 * self.0.min(Self::MAX_FACTOR)).ceil() as u64;
        grown.min(size + Self::MAX_SPARE).max(16).next_multiple_of(16)
    }
}

/// What a job gave back.
#[derive(Default)]
pub(crate) struct Results {
    pub downloads: Vec<HostData>,
    /// The lowest number among the checks that failed.
    pub failed_check: Option<usize>,
}

type BindGroupKey = (u64, SmallVec<[u64; 8]>);

/// The GPU objects that all plans of a session share. Its buffers only grow.
#[derive(Default)]
pub(crate) struct Workspace {
    slots: Vec<Option<Buffer>>,
    uniforms: Option<Buffer>,
    /// What that holds.
    sent_uniforms: Vec<u8>,
    status: Option<Buffer>,
    /// Mapped between runs.
    upload: Option<Buffer>,
    download: Option<Buffer>,
    /// The last job that its run did not wait for.
    unattended: Option<Flight>,
    outputs: Recycler,
    passes: Passes,
    /// By pipeline and buffers.
    bind_groups: FxHashMap<BindGroupKey, wgpu::BindGroup>,
}

/// A run's side of a job.
pub(crate) struct Arguments<'a> {
    pub uploads: &'a [&'a [u8]],
    pub held: &'a mut FxHashMap<BufferId, Buffer>,
    pub growth: Growth,
    pub timer: Option<&'a Timer>,
}

const STATUS_SIZE: u64 = 16;
const MAX_BIND_GROUPS: usize = 1 << 14;

impl Workspace {
    /// `meanwhile` is called while the GPU works. A job that has nothing to report is not waited
    /// for until the next such job has been submitted, so that the GPU has no pause between them.
    pub async fn run(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        arguments: Arguments<'_>,
        wait: Wait,
        meanwhile: impl FnOnce(),
    ) -> Result<Results> {
        let flight = gpu.guarded(|| self.submit(gpu, job, arguments)).await;
        // After a failure some of the buffers may be invalid.
        let flight = flight.inspect_err(|_| *self = Self::default())?;
        meanwhile();
        let due = if job.reports_back() { Some(flight) } else { self.unattended.replace(flight) };
        let Some(due) = due else { return Ok(Results::default()) };
        let (upload, download) = due.land(gpu, wait).await?;
        self.upload = Some(upload);
        download.map_or(Ok(Results::default()), |download| self.read_back(job, download))
    }

    fn submit(&mut self, gpu: &Gpu, job: &Job, arguments: Arguments) -> Result<Flight> {
        let Arguments { uploads, held, growth, timer } = arguments;
        self.reserve(gpu, job, growth);
        self.provide_held(gpu, job, held)?;

        let mut encoder = gpu.raw.create_command_encoder(&Default::default());
        let upload = self.encode_uploads(gpu, job, uploads, growth, &mut encoder)?;
        if !job.reports_back() && self.unattended.is_none() {
            // The next job needs one while this is in flight.
            self.upload = Some(gpu.create_buffer(upload.size(), UPLOAD, true));
        }
        if job.has_checks {
            encoder.clear_buffer(self.find(&Location::Status, held)?.raw(), 0, None);
        }
        let _span = tracing::info_span!("encode").entered();
        let (dispatches, are_kept) = self.bind_all(gpu, job, held)?;
        let mut encoded = Vec::new();
        match timer {
            Some(timer) => passes::encode_timed(&dispatches, &mut encoder, timer),
            None => encoded = self.passes.encode(gpu, &dispatches, &mut encoder),
        }
        let download = (job.reports_back())
            .then(|| self.encode_downloads(gpu, job, held, growth, &mut encoder))
            .transpose()?;
        let flight =
            Flight::start(gpu, encoded.into_iter().chain([encoder.finish()]), upload, download);
        if are_kept && timer.is_none() {
            self.passes.look_ahead(gpu, dispatches);
        }
        Ok(flight)
    }

    fn reserve(&mut self, gpu: &Gpu, job: &Job, growth: Growth) {
        let mut is_stale = self.bind_groups.len() > MAX_BIND_GROUPS;
        let mut ensure = |buffer: &mut Option<Buffer>, size: u64, usage| {
            is_stale |= buffer.as_ref().is_some_and(|buffer| buffer.size() < size);
            *buffer = Some(at_least(gpu, buffer.take(), size, usage));
        };
        self.slots.resize(self.slots.len().max(job.slots.len()), None);
        for (slot, &size) in self.slots.iter_mut().zip(&job.slots) {
            let whole_pages = size.max(1).next_multiple_of(gpu.capabilities.binding_size);
            ensure(slot, growth.capacity(size).min(whole_pages), STORAGE);
        }
        let uniform_size = (job.uniforms.len() as u64).max(16).next_power_of_two();
        ensure(&mut self.uniforms, uniform_size, BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        ensure(&mut self.status, STATUS_SIZE, STORAGE);
        // Bind groups would keep the buffers that were replaced alive.
        if is_stale {
            self.bind_groups.clear();
            self.passes = Passes::default();
            self.sent_uniforms.clear();
        }
    }

    fn provide_held(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        held: &mut FxHashMap<BufferId, Buffer>,
    ) -> Result<()> {
        let gone = self.outputs.start_job(held.values());
        if !gone.is_empty() {
            let gone = FxHashSet::from_iter(gone);
            self.bind_groups.retain(|(_, buffers), _| !buffers.iter().any(|id| gone.contains(id)));
        }
        held.extend(job.creations.iter().map(|&(id, size)| (id, self.outputs.take(gpu, size))));
        for &(id, input) in &job.extensions {
            held.insert(id, self.find(&Location::Held(input), held)?.clone());
        }
        Ok(())
    }

    fn find<'a>(
        &'a self,
        location: &'a Location,
        held: &'a FxHashMap<BufferId, Buffer>,
    ) -> Result<&'a Buffer> {
        let buffer = match location {
            Location::Slot(slot) => self.slots[*slot].as_ref(),
            Location::Weight(buffer) => Some(buffer),
            Location::Held(id) => held.get(id),
            Location::Status => self.status.as_ref(),
        };
        buffer.ok_or_else(|| error!(Device, "a plan refers to a buffer that does not exist"))
    }

    /// Also tells whether all their bind groups are kept.
    fn bind_all(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        held: &FxHashMap<BufferId, Buffer>,
    ) -> Result<(Vec<Dispatch>, bool)> {
        let (mut dispatches, mut are_kept) = (Vec::with_capacity(job.commands.len()), true);
        for command in &*job.commands {
            let (bind_group, is_kept) = self.bind_group(gpu, command, held)?;
            are_kept &= is_kept;
            dispatches.push(Dispatch {
                pipeline: command.pipeline.clone(),
                bind_group,
                uniform_offset: command.uniform_offset,
                workgroups: job.workgroups(command),
            });
        }
        Ok((dispatches, are_kept))
    }

    fn bind_group(
        &mut self,
        gpu: &Gpu,
        command: &Command,
        held: &FxHashMap<BufferId, Buffer>,
    ) -> Result<(wgpu::BindGroup, bool)> {
        let buffers = command.bindings.iter().map(|location| self.find(location, held));
        let buffers: SmallVec<[&Buffer; 8]> =
            self.uniforms.iter().map(Ok).chain(buffers).collect::<Result<_>>()?;
        let key = (command.pipeline.id, buffers.iter().map(|buffer| buffer.id()).collect());
        if let Some(bind_group) = self.bind_groups.get(&key) {
            return Ok((bind_group.clone(), true));
        }

        let bind_group = gpu.bind(&command.pipeline, &buffers)?;
        // A kept bind group keeps its buffers alive, so their end must be noticed.
        let is_followed = |(location, buffer): (&Location, &&Buffer)| {
            !matches!(location, Location::Held(_)) || self.outputs.follows(buffer)
        };
        let may_keep = command.bindings.iter().zip(&buffers[1..]).all(is_followed);
        drop(buffers);
        if may_keep {
            self.bind_groups.insert(key, bind_group.clone());
        }
        Ok((bind_group, may_keep))
    }
}

/// A software driver crashes if the process ends while it works.
#[cfg(not(target_family = "wasm"))]
impl Drop for Workspace {
    fn drop(&mut self) {
        self.unattended.take().into_iter().for_each(Flight::abandon);
    }
}

/// `kept` if it is large enough, else a new buffer.
fn at_least(gpu: &Gpu, kept: Option<Buffer>, size: u64, usage: BufferUsages) -> Buffer {
    let kept = kept.filter(|buffer| buffer.size() >= size);
    kept.unwrap_or_else(|| gpu.create_buffer(size, usage, usage == UPLOAD))
}
