//! Gives each buffer of some launches a place, which makes them a segment.

use std::ops::Range;
use std::sync::Arc;

use opweave_kernels::trace::{Binding, BufferSpec, Launch};
use opweave_kernels::{Appending, BufferId, Result, Shader, Source, padded_size};
use rustc_hash::FxHashMap;

use super::batches;
use super::outline::{Command, Counter, Location, Outline, Segment, UNIFORM_PAGE, Upload};
use super::slots::Tenants;
use super::weight::Weight;
use crate::graph::Limits;
use crate::plan::settings::Settings;

/// Where the buffers of a segment come from, and what must become of them.
pub(crate) struct Surroundings<'a> {
    /// What each buffer holds, by number.
    pub buffers: &'a [BufferSpec],
    /// Whether a buffer is an input in host memory. Any other that no launch writes is held.
    pub is_on_host: &'a dyn Fn(BufferId) -> bool,
    /// They outlive the segment. Sorted.
    pub keep: &'a [BufferId],
    pub download: &'a [BufferId],
}

pub(crate) fn place(
    launches: &[Launch],
    surroundings: &Surroundings,
    settings: &Settings,
    limits: &Limits,
) -> Result<Segment> {
    let mut placer = Placer::new(launches, surroundings);
    let mut uniforms = Vec::with_capacity(launches.len() * settings.uniform_alignment);
    for (position, launch) in launches.iter().enumerate() {
        let alignment = settings.uniform_alignment;
        let stride = size_of_val(&launch.uniforms[..]).next_multiple_of(alignment.max(16));
        let counter =
            launch.counter.map(|word| Counter { offset: 4 * word as u32, stride: stride as u32 });
        let spare = counter.map_or(0, |_| (Launch::MAX_REPETITIONS - 1) * stride);
        let range = push_uniforms(&mut uniforms, &launch.uniforms, alignment, spare);
        placer.add(position, launch, range, counter);
    }
    let (mut outline, uploads) = placer.finish();
    let work = launches.iter().map(|launch| batches::work(launch, surroundings.buffers));
    let dispatches = outline.commands.iter().map(|command| command.repetitions(&uniforms));
    outline.batches = batches::cut(work.zip(dispatches), settings.batch_work);
    Segment::new(Arc::new(outline), uniforms, uploads, surroundings.buffers, limits)
}

/// Leaves `spare` bytes behind them, in the same page.
fn push_uniforms(all: &mut Vec<u8>, words: &[u32], alignment: usize, spare: usize) -> Range<usize> {
    let size = size_of_val(words).next_multiple_of(16);
    let mut start = all.len().next_multiple_of(alignment);
    if start % UNIFORM_PAGE + size + spare > UNIFORM_PAGE {
        start = start.next_multiple_of(UNIFORM_PAGE);
    }
    all.resize(start, 0);
    all.extend_from_slice(bytemuck::cast_slice(words));
    all.resize(start + size + spare, 0);
    start..start + size
}

/// Walks the launches. Until it is finished, the number of a slot is that of its one tenant.
struct Placer<'a> {
    surroundings: &'a Surroundings<'a>,
    outline: Outline,
    uploads: Vec<Upload>,
    tenants: Tenants,
    shaders: FxHashMap<&'a Shader, usize>,
    of_buffers: FxHashMap<BufferId, Location>,
    /// Of host data and of weights, by address.
    of_data: FxHashMap<usize, Location>,
    /// The position of the last launch that needs each buffer.
    last_uses: FxHashMap<BufferId, usize>,
}

impl<'a> Placer<'a> {
    /// All uploads come before the first launch, so they are the first tenants.
    fn new(launches: &[Launch], surroundings: &'a Surroundings) -> Self {
        let (outline, uploads, tenants, shaders, of_buffers, of_data, last_uses) =
            Default::default();
        let mut placer = Self {
            surroundings,
            outline,
            uploads,
            tenants,
            shaders,
            of_buffers,
            of_data,
            last_uses,
        };
        placer.outline.commands.reserve_exact(launches.len());
        placer.of_buffers.reserve(2 * launches.len());
        placer.last_uses.reserve(2 * launches.len());
        for (position, launch) in launches.iter().enumerate() {
            for binding in &launch.bindings {
                if let Some(buffer) = buffer_of(binding)
                    && placer.last_uses.insert(buffer, position).is_none()
                    && (surroundings.is_on_host)(buffer)
                {
                    let location = placer.upload(Upload::Input(buffer));
                    placer.of_buffers.insert(buffer, location);
                } else if let Some(data) = binding.computed_data()
                    && !placer.of_data.contains_key(&address(data))
                {
                    let location = placer.upload(Upload::Data(data.clone()));
                    placer.of_data.insert(address(data), location);
                }
            }
        }
        placer.last_uses.extend(surroundings.download.iter().map(|&buffer| (buffer, usize::MAX)));
        placer
    }

    fn upload(&mut self, upload: Upload) -> Location {
        let (dtype, elements) = upload.contents(self.surroundings.buffers);
        self.uploads.push(upload);
        Location::Slot(self.tenants.admit(padded_size(dtype, elements)))
    }

    fn add(
        &mut self,
        position: usize,
        launch: &'a Launch,
        uniforms: Range<usize>,
        counter: Option<Counter>,
    ) {
        let bindings = launch.bindings.iter().map(|binding| self.locate(binding)).collect();
        for buffer in launch.bindings.iter().filter_map(buffer_of) {
            if self.last_uses[&buffer] == position
                && let Some(&Location::Slot(tenant)) = self.of_buffers.get(&buffer)
            {
                self.tenants.release(tenant);
            }
        }
        let shader = *self.shaders.entry(&launch.shader).or_insert_with(|| {
            self.outline.shaders.push((launch.shader.clone(), launch.nodes.clone()));
            self.outline.shaders.len() - 1
        });
        self.outline.repeated.extend(counter.map(|_| position));
        self.outline.commands.push(Command { shader, bindings, uniforms, counter });
    }

    fn locate(&mut self, binding: &Binding) -> Location {
        match binding {
            Binding::Status => {
                self.outline.has_checks = true;
                Location::Status
            }
            &Binding::Write(buffer) if !self.of_buffers.contains_key(&buffer) => {
                let location = self.place_result(buffer);
                self.of_buffers.insert(buffer, location);
                location
            }
            &Binding::Write(buffer) | &Binding::Read(Source::Device(buffer)) => self.find(buffer),
            Binding::Read(Source::Host(data)) => match data.weight_id() {
                Some(id) => self.locate_weight(address(data), || Weight::Plain(id, data.clone())),
                None => self.of_data[&address(data)],
            },
            Binding::Read(Source::Packed(packed)) => {
                self.locate_weight(address(packed), || Weight::Arranged(packed.clone()))
            }
            Binding::Read(Source::Index) => unreachable!("an index has no storage to bind"),
        }
    }

    fn find(&self, buffer: BufferId) -> Location {
        self.of_buffers.get(&buffer).copied().unwrap_or(Location::Held(buffer))
    }

    fn locate_weight(&mut self, address: usize, weight: impl FnOnce() -> Weight) -> Location {
        *self.of_data.entry(address).or_insert_with(|| {
            self.outline.weights.push(weight());
            Location::Weight(self.outline.weights.len() - 1)
        })
    }

    fn place_result(&mut self, buffer: BufferId) -> Location {
        let BufferSpec { dtype, elements, appending, .. } =
            self.surroundings.buffers[buffer.index()];
        if let Appending::Extends(input) = appending {
            self.outline.extensions.push((buffer, input));
            let is_kept = self.surroundings.keep.binary_search(&input).is_ok();
            if is_kept || self.last_uses.contains_key(&input) {
                self.outline.reused_inputs.push(input);
            }
            Location::Held(buffer)
        } else if self.surroundings.keep.binary_search(&buffer).is_ok() {
            self.outline.creations.push(buffer);
            Location::Held(buffer)
        } else {
            self.outline.results.push(buffer);
            Location::Slot(self.tenants.admit(padded_size(dtype, elements)))
        }
    }

    /// Makes the tenants share slots.
    fn finish(self) -> (Outline, Vec<Upload>) {
        let downloads = self.surroundings.download.iter();
        let downloads = downloads.map(|&buffer| (buffer, self.find(buffer))).collect();
        let mut outline = Outline { downloads, assignment: self.tenants.assign(), ..self.outline };
        let bound = outline.commands.iter_mut().flat_map(|command| &mut command.bindings);
        for location in bound.chain(outline.downloads.iter_mut().map(|(_, location)| location)) {
            if let Location::Slot(tenant) = *location {
                *location = Location::Slot(outline.assignment.slots[tenant]);
            }
        }
        (outline, self.uploads)
    }
}

fn address<T>(shared: &Arc<T>) -> usize {
    Arc::as_ptr(shared).addr()
}

fn buffer_of(binding: &Binding) -> Option<BufferId> {
    match *binding {
        Binding::Read(Source::Device(buffer)) | Binding::Write(buffer) => Some(buffer),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uniforms_are_aligned_and_never_straddle_a_page() {
        let mut all = Vec::new();
        assert_eq!(push_uniforms(&mut all, &[7; 5], 64, 0), 0..32);
        assert_eq!(push_uniforms(&mut all, &[7; 4], 64, 0), 64..80);
        all.resize(UNIFORM_PAGE - 64, 0);
        assert_eq!(push_uniforms(&mut all, &[7; 17], 64, 0), UNIFORM_PAGE..UNIFORM_PAGE + 80);
        assert_eq!(all[UNIFORM_PAGE..][..4], 7_u32.to_ne_bytes());
    }
}
