//! Encodes dispatches, ahead of time where a job keeps coming back.

use std::sync::Arc;

use crate::gpu::{Gpu, Pipeline, Timer};

/// A command with its buffers bound.
pub(super) struct Dispatch {
    pub pipeline: Arc<Pipeline>,
    pub bind_group: wgpu::BindGroup,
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

/// Encoding takes about as long as a small dispatch runs, and wgpu submits an encoding only once.
/// So while the GPU works on a job that has come twice in a row, it is encoded for the next time.
#[derive(Default)]
pub(super) struct Passes {
    last: Vec<Dispatch>,
    /// Of the last dispatches.
    prepared: Option<wgpu::CommandBuffer>,
}

const FIRST_BATCH: usize = 10;
const MAX_WORKGROUPS: u32 = 65_535;

impl Passes {
    /// Lets `dispatches` follow the work in `encoder`, which afterwards takes what follows them.
    /// What is returned has yet to be submitted before that.
    pub fn encode(
        &mut self,
        gpu: &Gpu,
        dispatches: &[Dispatch],
        encoder: &mut wgpu::CommandEncoder,
    ) -> Vec<wgpu::CommandBuffer> {
        let finish = |encoder: &mut wgpu::CommandEncoder| {
            std::mem::replace(encoder, gpu.raw.create_command_encoder(&Default::default())).finish()
        };
        if let Some(prepared) = self.prepared.take().filter(|_| self.last == dispatches) {
            return vec![finish(encoder), prepared];
        }
        // Growing batches let the GPU work while the rest are encoded.
        let (mut rest, mut batch) = (dispatches, FIRST_BATCH);
        while rest.len() > 2 * batch {
            encode_pass(&rest[..batch], encoder, None);
            gpu.queue.submit([finish(encoder)]);
            (rest, batch) = (&rest[batch..], 3 * batch);
        }
        encode_pass(rest, encoder, None);
        Vec::new()
    }

    /// Takes the dispatches that have just been submitted.
    pub fn look_ahead(&mut self, gpu: &Gpu, dispatches: Vec<Dispatch>) {
        let is_repeated = dispatches.len() > FIRST_BATCH && self.last == dispatches;
        self.prepared = is_repeated.then(|| {
            let _span = tracing::info_span!("encode").entered();
            let mut encoder = gpu.raw.create_command_encoder(&Default::default());
            encode_pass(&dispatches, &mut encoder, None);
            encoder.finish()
        });
        self.last = dispatches;
    }
}

/// Gives each dispatch a pass of its own, between two timestamps.
pub(super) fn encode_timed(
    dispatches: &[Dispatch],
    encoder: &mut wgpu::CommandEncoder,
    timer: &Timer,
) {
    for (position, dispatch) in dispatches.chunks(1).enumerate() {
        encode_pass(dispatch, encoder, Some(timer.around(position)));
    }
    timer.resolve(encoder);
}

fn encode_pass(
    dispatches: &[Dispatch],
    encoder: &mut wgpu::CommandEncoder,
    timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
) {
    let mut pass =
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
    for dispatch in dispatches.iter().filter(|dispatch| dispatch.workgroups > 0) {
        pass.set_pipeline(&dispatch.pipeline.raw);
        pass.set_bind_group(0, &dispatch.bind_group, &[dispatch.uniform_offset]);
        let rows = dispatch.workgroups.div_ceil(MAX_WORKGROUPS);
        pass.dispatch_workgroups(dispatch.workgroups.div_ceil(rows), rows, 1);
    }
}
