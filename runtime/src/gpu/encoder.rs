//! Records copies and dispatches for the queue.

use std::ops::Range;
use std::sync::Arc;

use super::buffer::Buffer;
use super::connection::Gpu;
use super::pipeline::{BindGroup, Pipeline};

/// A pipeline with its buffers bound.
pub(crate) struct Dispatch {
    pub pipeline: Arc<Pipeline>,
    pub bind_group: BindGroup,
    /// Within the page of uniforms that is bound.
    pub uniform_offset: u32,
    pub workgroups: u32,
}

impl PartialEq for Dispatch {
    /// A bind group belongs to one pipeline.
    fn eq(&self, other: &Self) -> bool {
        (&self.bind_group, self.uniform_offset, self.workgroups)
            == (&other.bind_group, other.uniform_offset, other.workgroups)
    }
}

pub(crate) struct Encoder {
    pub(super) raw: wgpu::CommandEncoder,
}

/// Work that can be submitted, once.
pub(crate) struct Encoded {
    pub(super) raw: wgpu::CommandBuffer,
}

impl Encoder {
    pub fn new(gpu: &Gpu) -> Self {
        Self { raw: gpu.raw.create_command_encoder(&Default::default()) }
    }

    /// Copies `size` bytes. Each buffer comes with the offset in it.
    pub fn copy(
        &mut self,
        source: (&Buffer, u64),
        (target, mut offset): (&Buffer, u64),
        size: u64,
    ) {
        for (from, Range { mut start, end }) in source.0.spans(source.1, size) {
            for (to, span) in target.spans(offset, end - start) {
                let length = span.end - span.start;
                self.raw.copy_buffer_to_buffer(from, start, to, span.start, length);
                start += length;
                offset += length;
            }
        }
    }

    /// Fills a buffer of one page with zeros.
    pub fn clear(&mut self, buffer: &Buffer) {
        self.raw.clear_buffer(buffer.raw(), 0, None);
    }

    pub fn dispatch(&mut self, dispatches: &[Dispatch]) {
        self.pass(dispatches, None);
    }

    pub(super) fn pass(
        &mut self,
        dispatches: &[Dispatch],
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
    ) {
        /// Of one dimension.
        const MAX_WORKGROUPS: u32 = 65_535;

        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        let mut pass = self.raw.begin_compute_pass(&descriptor);
        for dispatch in dispatches.iter().filter(|dispatch| dispatch.workgroups > 0) {
            pass.set_pipeline(&dispatch.pipeline.raw);
            pass.set_bind_group(0, &dispatch.bind_group.0, &[dispatch.uniform_offset]);
            let rows = dispatch.workgroups.div_ceil(MAX_WORKGROUPS);
            pass.dispatch_workgroups(dispatch.workgroups.div_ceil(rows), rows, 1);
        }
    }

    pub fn finish(self) -> Encoded {
        Encoded { raw: self.raw.finish() }
    }
}
