//! Times probes by the host's clock, which every adapter allows.

use std::time::Instant;

use opweave_kernels::Result;
use opweave_kernels::trace::{Launch, Probe};

use crate::gpu::{BoundCommand, Buffer, BufferView, Device, Encoder, Submission, Usage, Wait};

pub(super) struct Stopwatch<'a> {
    device: &'a Device,
    buffers: [Buffer; 2],
}

/// A probe that is ready to be timed.
pub(super) struct Timed<'a> {
    device: &'a Device,
    dispatches: Vec<BoundCommand>,
    /// Of one dispatch.
    pub operations: f64,
}

impl<'a> Stopwatch<'a> {
    /// For probes whose buffers have at most `size` bytes.
    pub async fn new(device: &'a Device, size: usize) -> Result<Self> {
        let buffer = || Buffer::new(device.gpu(), size as u64, Usage::Storage);
        let buffers = device.gpu().guarded(|| Ok([buffer(), buffer()])).await?;
        Ok(Self { device, buffers })
    }

    /// Compiles their shaders side by side.
    pub async fn compile(&self, probes: &[Probe]) -> Result<()> {
        let launches = probes.iter().map(|probe| probe.launch(&self.device.gpu().capabilities));
        let launches = launches.collect::<Result<Vec<_>>>()?;
        let shaders: Vec<_> = launches.iter().map(|launch| &launch.shader).collect();
        self.device.pipelines(&shaders).await.into_iter().try_for_each(|it| it.map(drop))
    }

    /// So many dispatches of `probe`, each of which waits for the one before.
    pub async fn prepare(&self, probe: Probe, count: usize) -> Result<Timed<'a>> {
        let (device, gpu) = (self.device, self.device.gpu());
        let Launch { shader, uniforms, bindings, operations, .. } =
            probe.launch(&gpu.capabilities)?;
        let pipeline = device.pipelines(&[&shader]).await.remove(0)?;
        let bind = || {
            let size = size_of_val(&uniforms[..]).next_multiple_of(16) as u64;
            let [staging, sent] =
                [Usage::Upload, Usage::Uniforms].map(|it| Buffer::new(gpu, size, it));
            staging.write_mapped(0, bytemuck::cast_slice(&uniforms))?;
            staging.unmap();
            let mut encoder = Encoder::new(gpu);
            encoder.copy((&staging, 0), (&sent, 0), size);
            let storage: Vec<_> = self.buffers[..bindings.len()].iter().map(whole).collect();
            let bind_group = pipeline.bind(gpu, whole(&sent), &storage)?;
            Ok((bind_group, Submission::new(gpu, [encoder.finish()])?))
        };
        let (bind_group, mut sending) = gpu.guarded(bind).await?;
        sending.finished(gpu, Wait::Block).await?;
        let dispatch = |_| BoundCommand {
            pipeline: pipeline.clone(),
            bind_group: bind_group.clone(),
            uniform_offset: 0,
            workgroups: uniforms[0],
        };
        let dispatches = (0..count).map(dispatch).collect();
        Ok(Timed { device, dispatches, operations: operations as f64 })
    }
}

fn whole(buffer: &Buffer) -> BufferView<'_> {
    BufferView { buffer, bytes: 0..buffer.size() }
}

impl Timed<'_> {
    /// The seconds from its submission to its end.
    pub async fn once(&self) -> Result<f64> {
        let gpu = self.device.gpu();
        let submit = || {
            let mut encoder = Encoder::new(gpu);
            encoder.dispatch(&self.dispatches);
            let encoded = encoder.finish();
            Ok((Instant::now(), Submission::new(gpu, [encoded])?))
        };
        let (start, mut submission) = gpu.guarded(submit).await?;
        submission.finished(gpu, Wait::Block).await?;
        Ok(start.elapsed().as_secs_f64())
    }
}
