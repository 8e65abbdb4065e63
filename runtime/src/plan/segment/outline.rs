//! What a plan asks of the GPU between two readbacks.

use std::ops::Range;
use std::sync::Arc;

use opweave_kernels::trace::{BufferSpec, Check};
use opweave_kernels::{BufferId, DataType, Headroom, HostData, Result, Shader, padded_size};
use smallvec::SmallVec;

use super::slots::Assignment;
use super::weight::Weight;
use crate::graph::Limits;

/// The uniforms of a long segment lie in several buffers of this size.
pub(crate) const UNIFORM_PAGE: usize = 16 << 20;

/// An outline, and its numbers for one set of shapes.
pub(crate) struct Segment {
    pub outline: Arc<Outline>,
    pub uniforms: Vec<u8>,
    /// What goes into each of the first tenants before the first command.
    pub uploads: Vec<Upload>,
    /// The bytes of each tenant.
    sizes: Vec<u64>,
    /// The held buffers to create, with their sizes.
    pub creations: Vec<(BufferId, u64)>,
    /// What each of the outline's downloads holds.
    pub downloads: Vec<BufferSpec>,
    /// Whether it would append into the gaps of an input that it also needs as it was.
    pub spoils_input: bool,
    pub checks: Vec<Check>,
    /// A line for each dispatch, if they are being logged.
    pub descriptions: Vec<String>,
}

/// The commands of a segment and the places of their buffers, which its revisions share.
#[derive(Default)]
pub(crate) struct Outline {
    /// Each one once, with the nodes of its first command.
    pub shaders: Vec<(Shader, SmallVec<[u32; 8]>)>,
    pub weights: Vec<Weight>,
    pub commands: Vec<Command>,
    /// The positions of those that have a counter.
    pub(super) repeated: Vec<usize>,
    /// The commands of each submission. There is at least one.
    pub batches: Vec<Range<usize>>,
    /// The slot of each tenant: first the uploads, then the `results`.
    pub(super) assignment: Assignment,
    /// The buffers that commands write into slots.
    pub(super) results: Vec<BufferId>,
    pub(super) creations: Vec<BufferId>,
    /// The held buffers that are the memory of others, each with that other.
    pub extensions: Vec<(BufferId, BufferId)>,
    /// Those of the others that are read, kept or downloaded too.
    pub(super) reused_inputs: Vec<BufferId>,
    pub downloads: Vec<(BufferId, Location)>,
    pub has_checks: bool,
}

/// One dispatch, or several that differ in a counter.
pub(crate) struct Command {
    /// Among the outline's shaders.
    pub shader: usize,
    pub bindings: SmallVec<[Location; 6]>,
    /// Its bytes of the uniforms, which start with its number of workgroups and lie in one page.
    pub uniforms: Range<usize>,
    pub counter: Option<Counter>,
}

/// Of a command that runs several times in a row, each time with a copy of its uniforms.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    /// The byte at which a copy has its own number, and after that the number of all.
    pub(super) offset: u32,
    /// The bytes from one copy to the next.
    pub stride: u32,
}

/// Where a command finds a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// In this buffer of the workspace, for part of the segment.
    Slot(usize),
    /// At this position among the outline's weights.
    Weight(usize),
    /// It outlives the segment, and is another one in every run.
    Held(BufferId),
    /// The word in which shaders report a failed check.
    Status,
}

/// Data that a segment sends to the GPU in every run.
#[derive(Clone)]
pub(crate) enum Upload {
    Input(BufferId),
    /// Computed while planning.
    Data(Arc<HostData>),
}

impl Segment {
    /// Takes the sizes from `buffers`, and holds them against the limits.
    pub fn new(
        outline: Arc<Outline>,
        mut uniforms: Vec<u8>,
        uploads: Vec<Upload>,
        buffers: &[BufferSpec],
        limits: &Limits,
    ) -> Result<Self> {
        outline.repeated.iter().for_each(|&at| outline.commands[at].copy_uniforms(&mut uniforms));
        let contents = |buffer: &BufferId| &buffers[buffer.index()];
        let has_gaps = |input| contents(input).headroom.as_ref().is_some_and(Headroom::has_gaps);
        let checked = |(dtype, elements)| {
            limits.check_size(dtype, elements).map(|()| padded_size(dtype, elements))
        };
        let size = |buffer: &BufferId| checked((contents(buffer).dtype, contents(buffer).elements));
        let uploaded = uploads.iter().map(|upload| checked(upload.contents(buffers)));
        let creation = |buffer: &BufferId| Ok((*buffer, size(buffer)?));
        Ok(Self {
            sizes: uploaded.chain(outline.results.iter().map(size)).collect::<Result<_>>()?,
            creations: outline.creations.iter().map(creation).collect::<Result<_>>()?,
            downloads: outline
                .downloads
                .iter()
                .map(|(buffer, _)| contents(buffer).clone())
                .collect(),
            spoils_input: outline.reused_inputs.iter().any(has_gaps),
            checks: Vec::new(),
            descriptions: Vec::new(),
            outline,
            uniforms,
            uploads,
        })
    }

    /// Whether running it would do nothing.
    pub fn is_empty(&self) -> bool {
        self.outline.commands.is_empty() && self.downloads.is_empty()
    }

    /// Whether the host has to hear how it went.
    pub fn reports_back(&self) -> bool {
        self.outline.has_checks || !self.downloads.is_empty()
    }

    pub fn workgroups(&self, command: &Command) -> u32 {
        bytemuck::pod_read_unaligned(&self.uniforms[command.uniforms.start..][..4])
    }

    /// How many times its commands run.
    pub fn dispatches(&self) -> usize {
        let Outline { commands, repeated, .. } = &*self.outline;
        let extra = repeated.iter().map(|&at| commands[at].repetitions(&self.uniforms) - 1);
        commands.len() + extra.sum::<usize>()
    }

    /// About how much host memory it takes, with its outline.
    pub(in crate::plan) fn host_bytes(&self) -> usize {
        let data = |upload: &Upload| match upload {
            Upload::Input(_) => 0,
            Upload::Data(data) => data.computed_bytes(),
        };
        self.uniforms.len()
            + size_of_val(&self.outline.commands[..])
            + self.uploads.iter().map(data).sum::<usize>()
    }

    /// Whether it writes far more than `original`, whose outline it has.
    pub(in crate::plan) fn outgrows(&self, original: &Self) -> bool {
        let written = |segment: &Self| {
            let created = segment.creations.iter().map(|(_, size)| size);
            segment.sizes.iter().chain(created).sum::<u64>()
        };
        written(self) > 4 * written(original) + (16 << 20)
    }

    /// The bytes that each slot needs.
    pub fn slot_sizes(&self) -> Vec<u64> {
        self.outline.assignment.slot_sizes(&self.sizes)
    }

    /// The slot and the padded size of each upload.
    pub fn upload_places(&self) -> impl Iterator<Item = (usize, u64)> {
        let slots = self.outline.assignment.slots.iter().copied();
        slots.zip(self.sizes.iter().copied()).take(self.uploads.len())
    }

    /// The most bytes that the tenants of its slots need at once.
    pub fn live_bytes(&self) -> u64 {
        self.outline.assignment.peak(&self.sizes)
    }
}

impl Command {
    /// How many times it runs, by its segment's `uniforms`.
    pub fn repetitions(&self, uniforms: &[u8]) -> usize {
        self.counter.map_or(1, |Counter { offset, .. }| {
            let count = &uniforms[self.uniforms.start + offset as usize + 4..][..4];
            bytemuck::pod_read_unaligned::<u32>(count) as usize
        })
    }

    /// Gives each repetition after the first its uniforms.
    fn copy_uniforms(&self, uniforms: &mut [u8]) {
        let Some(Counter { offset, stride }) = self.counter else { return };
        for repetition in 1..self.repetitions(uniforms) {
            let start = self.uniforms.start + repetition * stride as usize;
            uniforms.copy_within(self.uniforms.clone(), start);
            let number = (repetition as u32).to_ne_bytes();
            uniforms[start + offset as usize..][..4].copy_from_slice(&number);
        }
    }
}

impl Upload {
    /// The type and the number of its elements.
    pub(super) fn contents(&self, buffers: &[BufferSpec]) -> (DataType, usize) {
        match self {
            Self::Input(input) => (buffers[input.index()].dtype, buffers[input.index()].elements),
            Self::Data(data) => (data.dtype(), data.elements()),
        }
    }
}
