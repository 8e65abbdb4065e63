//! Records copies and dispatches for the queue.

use std::ops::Range;
use std::sync::Arc;

use super::buffer::Buffer;
use super::connection::Gpu;
use super::pipeline::{BindGroup, Pipeline};
use super::proof::{Count, PROOF_SIZE, Proof};

/// A pipeline with its buffers bound.
pub(crate) struct BoundCommand {
    pub pipeline: Arc<Pipeline>,
    pub bind_group: BindGroup,
    /// Within the page of uniforms that is bound.
    pub uniform_offset: u32,
    pub workgroups: u32,
}

impl BoundCommand {
    pub(super) fn record(&self, pass: &mut wgpu::ComputePass) {
        /// Of one dimension.
        const MAX_WORKGROUPS: u32 = 65_535;

        if self.workgroups > 0 {
            pass.set_pipeline(&self.pipeline.raw);
            pass.set_bind_group(0, &self.bind_group.0, &[self.uniform_offset]);
            let rows = self.workgroups.div_ceil(MAX_WORKGROUPS);
            pass.dispatch_workgroups(self.workgroups.div_ceil(rows), rows, 1);
        }
    }
}

impl PartialEq for BoundCommand {
    /// A bind group belongs to one pipeline.
    fn eq(&self, other: &Self) -> bool {
        (&self.bind_group, self.uniform_offset, self.workgroups)
            == (&other.bind_group, other.uniform_offset, other.workgroups)
    }
}

pub(crate) struct Encoder {
    pub(super) raw: wgpu::CommandEncoder,
    proof: Option<Arc<Proof>>,
    passes: Count,
}

/// Work that can be submitted, once.
pub(crate) struct Encoded {
    pub(super) raw: wgpu::CommandBuffer,
    /// Those that leave proof.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser needs no proof"))]
    pub(super) passes: Count,
}

impl Encoder {
    pub fn new(gpu: &Gpu) -> Self {
        let raw = gpu.raw.create_command_encoder(&Default::default());
        Self { raw, proof: gpu.proof.clone(), passes: Count::default() }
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

    /// Copies the proof of all work so far into a buffer of downloads, at `offset`.
    pub fn fetch_proof(&mut self, download: &Buffer, offset: u64) {
        for (proof, (page, span)) in self.proof.iter().zip(download.spans(offset, PROOF_SIZE)) {
            self.raw.copy_buffer_to_buffer(&proof.counter, 0, page, span.start, PROOF_SIZE);
        }
    }

    /// Records one pass, which leaves proof.
    pub fn dispatch(&mut self, dispatches: &[BoundCommand]) {
        let mut pass = self.raw.begin_compute_pass(&Default::default());
        dispatches.iter().for_each(|dispatch| dispatch.record(&mut pass));
        if let Some(proof) = &self.proof {
            proof.sign(&mut pass);
            self.passes += 1;
        }
    }

    pub fn finish(self) -> Encoded {
        Encoded { raw: self.raw.finish(), passes: self.passes }
    }
}
