//! Encodes dispatches, ahead of time where a job keeps coming back.

use std::sync::Arc;

use crate::gpu::threads::Pending;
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
/// So while the GPU works on dispatches that it has had before, another thread encodes them for
/// their next time.
#[derive(Default)]
pub(super) struct Passes {
    /// The latest is last.
    recent: Vec<Recent>,
    jobs: u64,
}

struct Recent {
    dispatches: Arc<[Dispatch]>,
    /// The last job that had them.
    job: u64,
    encoded: Option<Pending<wgpu::CommandBuffer>>,
}

/// The jobs for which dispatches are remembered. Sizes that are multiples of four have shaders of
/// their own, so a size that grows by one goes round in four.
const MEMORY: u64 = 4;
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
        self.jobs += 1;
        self.recent.retain(|recent| recent.job + MEMORY >= self.jobs);
        let known = self.recent.iter_mut().find(|recent| *recent.dispatches == *dispatches);
        if let Some(encoded) = known.and_then(|known| known.encoded.take()?.wait()) {
            return vec![finish(encoder), encoded];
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

    /// Takes the dispatches that have just been submitted. They keep their buffers alive for a while.
    pub fn look_ahead(&mut self, gpu: &Gpu, dispatches: Vec<Dispatch>) {
        let known = self.recent.extract_if(.., |recent| *recent.dispatches == *dispatches).next();
        let is_worthwhile = known.is_some() && dispatches.len() > FIRST_BATCH;
        let dispatches = known.map_or_else(|| dispatches.into(), |known| known.dispatches);
        let encoded = is_worthwhile.then(|| {
            let (device, dispatches) = (gpu.raw.clone(), dispatches.clone());
            Pending::start(move || {
                let mut encoder = device.create_command_encoder(&Default::default());
                encode_pass(&dispatches, &mut encoder, None);
                encoder.finish()
            })
        });
        self.recent.push(Recent { dispatches, job: self.jobs, encoded });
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
