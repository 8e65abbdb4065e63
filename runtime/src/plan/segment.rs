//! Gives each buffer of some launches a place, which makes them a job for the GPU.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use opweave_kernels::trace::{Binding, Check, Launch, Patch, Revision, Trace};
use opweave_kernels::{Appending, BufferId, DataType, HostData, Layout, Result, Source, bail};
use rustc_hash::FxHashMap;

use super::slots::{Assignment, Slots};
use crate::Limits;
use crate::execute::workspace::{Command, Job, Location};
use crate::gpu::{Buffer, Gpu, Pipeline, padded_size};

/// The part of a run up to a readback. Most runs are one segment.
#[derive(Default)]
pub(crate) struct Segment {
    pub job: Job,
    /// What goes into each of the job's upload slots.
    pub uploads: Vec<Upload>,
    /// The buffer behind each of the job's downloads.
    pub downloads: Vec<BufferId>,
    pub checks: Vec<Check>,
    /// A line for each dispatch, if they are being logged.
    pub descriptions: Vec<String>,
    /// The buffers that launches write into slots, each with its slot.
    tenants: Arc<[(BufferId, usize)]>,
}

impl Segment {
    /// The same dispatches on the same slots, with the numbers of `revision`.
    pub fn revised(&self, limits: &Limits, revision: Revision) -> Result<Self> {
        let contents = |buffer: BufferId| revision.buffers[buffer.index()];
        let size = |buffer| checked_size(limits, contents(buffer).dtype, contents(buffer).elements);
        let mut job = self.job.clone();
        for &Patch { launch, word, value } in &revision.patches {
            job.set_uniform(launch, word, value);
        }

        job.slots.fill(0);
        let mut uploads = Vec::with_capacity(self.uploads.len());
        for (upload, &slot) in self.uploads.iter().zip(&job.uploads) {
            let (upload, size) = match upload {
                &Upload::Input(buffer) => (Upload::Input(buffer), size(buffer)?),
                Upload::Data(data) => {
                    let data = revision.replacement(data);
                    let size = checked_size(limits, data.dtype(), data.elements())?;
                    (Upload::Data(data.clone()), size)
                }
            };
            uploads.push(upload);
            job.slots[slot] = size;
        }
        for &(buffer, slot) in &*self.tenants {
            job.slots[slot] = job.slots[slot].max(size(buffer)?);
        }
        for (buffer, created) in &mut job.creations {
            *created = size(*buffer)?;
        }
        for ((_, downloaded), &buffer) in job.downloads.iter_mut().zip(&self.downloads) {
            *downloaded = contents(buffer);
        }
        let (downloads, tenants) = (self.downloads.clone(), self.tenants.clone());
        let (checks, descriptions) = (revision.checks, Vec::new());
        Ok(Self { job, uploads, downloads, checks, descriptions, tenants })
    }
}

pub(crate) enum Upload {
    Input(BufferId),
    /// Computed while planning.
    Data(Arc<HostData>),
}

/// The weights of a session that are on the GPU, each in the arrangements that were asked for.
#[derive(Default)]
pub(crate) struct Weights {
    plain: FxHashMap<u64, Buffer>,
    packed: FxHashMap<Vec<(u64, Layout)>, Buffer>,
    bytes: u64,
}

impl Weights {
    /// What they take on the GPU.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The buffer of `source` if it is a weight. It is uploaded at its first use.
    fn find(&mut self, gpu: &Gpu, limits: &Limits, source: &Source) -> Result<Option<Buffer>> {
        let admit = |dtype, elements| {
            limits.check_gpu_bytes(self.bytes + checked_size(limits, dtype, elements)?)
        };
        match source {
            Source::Host(data) => {
                let Some(id) = data.weight_id() else { return Ok(None) };
                Ok(Some(match self.plain.entry(id) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => {
                        admit(data.dtype(), data.elements())?;
                        let buffer = gpu.upload(data)?;
                        self.bytes += buffer.size();
                        new.insert(buffer).clone()
                    }
                }))
            }
            Source::Packed(packed) => {
                if !self.packed.contains_key(packed.key()) {
                    admit(packed.dtype(), packed.elements())?;
                    let buffer = gpu.upload(&*packed.data()?)?;
                    self.bytes += buffer.size();
                    self.packed.insert(packed.key().to_vec(), buffer);
                }
                Ok(self.packed.get(packed.key()).cloned())
            }
            Source::Device(_) | Source::Index => Ok(None),
        }
    }
}

/// What must become of the buffers that some launches write.
pub(crate) struct Demands<'a> {
    /// They outlive the segment. Sorted.
    pub keep: &'a [BufferId],
    pub download: &'a [BufferId],
}

pub(crate) struct SegmentBuilder<'a> {
    pub gpu: &'a Gpu,
    pub limits: &'a Limits,
    pub trace: &'a Trace,
    pub weights: &'a mut Weights,
    /// The buffers that exist before the segment.
    pub held: &'a FxHashMap<BufferId, Buffer>,
    /// The inputs of the run that are in host memory.
    pub inputs: &'a FxHashMap<BufferId, Arc<HostData>>,
}

/// The state of the assignment while the launches are walked.
#[derive(Default)]
struct Places {
    slots: Slots,
    of_buffers: FxHashMap<BufferId, Location>,
    tenants: Vec<(BufferId, usize)>,
    /// By the address of the data.
    of_data: FxHashMap<usize, usize>,
    /// The position of the last launch that needs each buffer.
    last_uses: FxHashMap<BufferId, usize>,
}

impl Places {
    /// While the launches are walked, each buffer has a slot of its own. This makes them share.
    fn share_slots(self, mut commands: Vec<Command>, segment: &mut Segment) {
        let Assignment { slot_of_tenant, sizes } = self.slots.assign();
        let job = &mut segment.job;
        let bound = commands.iter_mut().flat_map(|command| &mut command.bindings);
        for location in bound.chain(job.downloads.iter_mut().map(|(location, _)| location)) {
            if let Location::Slot(slot) = location {
                *slot = slot_of_tenant[*slot];
            }
        }
        job.uploads.iter_mut().for_each(|slot| *slot = slot_of_tenant[*slot]);
        (job.commands, job.slots) = (commands.into(), sizes);
        segment.tenants =
            self.tenants.iter().map(|&(buffer, own)| (buffer, slot_of_tenant[own])).collect();
    }
}

impl SegmentBuilder<'_> {
    pub fn build(
        mut self,
        launches: &[Launch],
        pipelines: Vec<Arc<Pipeline>>,
        demands: &Demands,
    ) -> Result<Segment> {
        let mut segment = Segment::default();
        let mut commands = Vec::with_capacity(launches.len());
        let padded = |launch: &Launch| {
            (4 * launch.uniforms.len()).next_multiple_of(self.gpu.uniform_alignment)
        };
        segment.job.uniforms.reserve_exact(launches.iter().map(padded).sum());
        let mut places = self.place_uploads(launches, &mut segment)?;
        places.last_uses.extend(demands.download.iter().map(|&buffer| (buffer, usize::MAX)));

        for (position, (launch, pipeline)) in launches.iter().zip(pipelines).enumerate() {
            let locate = |binding| self.locate(binding, demands, &mut places, &mut segment.job);
            let bindings = launch.bindings.iter().map(locate).collect::<Result<_>>()?;
            for buffer in launch.bindings.iter().filter_map(buffer_of) {
                if places.last_uses[&buffer] == position
                    && let Some(Location::Slot(slot)) = places.of_buffers.get(&buffer)
                {
                    places.slots.release(*slot);
                }
            }
            let uniforms = &mut segment.job.uniforms;
            let uniform_offset = uniforms.len() as u32;
            uniforms.extend_from_slice(bytemuck::cast_slice(&launch.uniforms));
            uniforms.resize(uniforms.len().next_multiple_of(self.gpu.uniform_alignment), 0);
            commands.push(Command { pipeline, bindings, uniform_offset });
        }

        for &buffer in demands.download {
            let location =
                places.of_buffers.get(&buffer).cloned().unwrap_or(Location::Held(buffer));
            segment.job.downloads.push((location, self.trace.buffer(buffer)));
        }
        segment.downloads = demands.download.to_vec();
        tracing::debug_span!("memory", live = places.slots.peak() + self.held_bytes(&segment.job));
        places.share_slots(commands, &mut segment);
        if segment.job.has_checks {
            segment.checks = self.trace.checks().to_vec();
        }
        Ok(segment)
    }

    /// The buffers that exist throughout `job`.
    fn held_bytes(&self, job: &Job) -> u64 {
        self.held.values().map(Buffer::size).chain(job.creations.iter().map(|it| it.1)).sum()
    }

    /// All uploads come before the first launch, so their slots are taken first.
    fn place_uploads(&self, launches: &[Launch], segment: &mut Segment) -> Result<Places> {
        let mut places = Places::default();
        places.of_buffers.reserve(2 * launches.len());
        places.last_uses.reserve(2 * launches.len());
        let mut add = |slots: &mut Slots, data: &HostData, upload| {
            let slot = slots.take(checked_size(self.limits, data.dtype(), data.elements())?);
            segment.job.uploads.push(slot);
            segment.uploads.push(upload);
            Result::<_>::Ok(slot)
        };
        for (position, launch) in launches.iter().enumerate() {
            for binding in &launch.bindings {
                if let Some(buffer) = buffer_of(binding)
                    && places.last_uses.insert(buffer, position).is_none()
                    && let Some(data) = self.inputs.get(&buffer)
                {
                    let slot = add(&mut places.slots, data, Upload::Input(buffer))?;
                    places.of_buffers.insert(buffer, Location::Slot(slot));
                } else if let Some(data) = binding.computed_data()
                    && !places.of_data.contains_key(&Arc::as_ptr(data).addr())
                {
                    let slot = add(&mut places.slots, data, Upload::Data(data.clone()))?;
                    places.of_data.insert(Arc::as_ptr(data).addr(), slot);
                }
            }
        }
        Ok(places)
    }

    fn locate(
        &mut self,
        binding: &Binding,
        demands: &Demands,
        places: &mut Places,
        job: &mut Job,
    ) -> Result<Location> {
        if let Some(location) = buffer_of(binding).and_then(|buffer| places.of_buffers.get(&buffer))
        {
            return Ok(location.clone());
        }
        match binding {
            Binding::Status => {
                job.has_checks = true;
                Ok(Location::Status)
            }
            &Binding::Write(buffer) => {
                let contents = self.trace.buffer(buffer);
                let size = checked_size(self.limits, contents.dtype, contents.elements)?;
                let location = if let Appending::Extends(input) = contents.appending {
                    job.extensions.push((buffer, input));
                    Location::Held(buffer)
                } else if demands.keep.binary_search(&buffer).is_ok() {
                    job.creations.push((buffer, size));
                    Location::Held(buffer)
                } else {
                    let slot = places.slots.take(size);
                    places.tenants.push((buffer, slot));
                    Location::Slot(slot)
                };
                places.of_buffers.insert(buffer, location.clone());
                Ok(location)
            }
            &Binding::Read(Source::Device(buffer)) if self.held.contains_key(&buffer) => {
                Ok(Location::Held(buffer))
            }
            Binding::Read(source) => {
                match (self.weights.find(self.gpu, self.limits, source)?, source) {
                    (Some(weight), _) => Ok(Location::Weight(weight)),
                    (None, Source::Host(data)) => {
                        Ok(Location::Slot(places.of_data[&Arc::as_ptr(data).addr()]))
                    }
                    _ => bail!("a kernel uses a tensor that belongs to another run"),
                }
            }
        }
    }
}

/// The size of a tensor's buffer, if the limits allow it.
fn checked_size(limits: &Limits, dtype: DataType, elements: usize) -> Result<u64> {
    limits.check_size(dtype, elements)?;
    Ok(padded_size(dtype, elements))
}

fn buffer_of(binding: &Binding) -> Option<BufferId> {
    match *binding {
        Binding::Read(Source::Device(buffer)) | Binding::Write(buffer) => Some(buffer),
        _ => None,
    }
}
