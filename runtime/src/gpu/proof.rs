//! Proves that the GPU has done all that it was given.
//!
//! Metal's watchdog kills a long command buffer, and wgpu reports success. So every compute pass
//! ends by counting itself on the GPU, and whatever is read back brings that count along. One queue
//! serves the device, so the count also vouches for the runs whose outputs stayed there.

#![cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser needs no proof"))]

use std::num::Wrapping;

use parking_lot::Mutex;

/// The bytes that the count takes in a buffer of downloads.
pub(crate) const PROOF_SIZE: u64 = 16;

/// A number of compute passes.
pub(super) type Count = Wrapping<u32>;

pub(super) struct Proof {
    pub counter: wgpu::Buffer,
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    /// What the counter will hold once all that has been submitted has run. Its lock keeps that in
    /// the order of the queue.
    pub submitted: Mutex<Count>,
    /// The last count that has been read back.
    pub seen: Mutex<Count>,
    /// Makes the next submission with a pass vanish, as a watchdog would.
    #[cfg(test)]
    pub loses_next: std::sync::atomic::AtomicBool,
}

impl Proof {
    /// Not zero, which is what a buffer holds that nothing has been copied to.
    const START: Count = Wrapping(1);

    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        use wgpu::BufferUsages as Flag;
        let label = Some("proof");
        let counter = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size: PROOF_SIZE,
            usage: Flag::STORAGE | Flag::COPY_SRC | Flag::COPY_DST,
            mapped_at_creation: false,
        });
        queue.write_buffer(&counter, 0, &Self::START.0.to_le_bytes());
        let source = wgpu::ShaderSource::Wgsl(opweave_kernels::PROOF_SHADER.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        });
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: counter.as_entire_binding() }],
        });
        Self {
            counter,
            pipeline,
            bind_group,
            submitted: Mutex::new(Self::START),
            seen: Mutex::new(Self::START),
            #[cfg(test)]
            loses_next: false.into(),
        }
    }

    /// What reaches the queue of `work`, which has so many passes.
    #[cfg(test)]
    pub fn unless_lost<T: Default>(&self, work: T, passes: Count) -> T {
        let is_lost =
            passes.0 > 0 && self.loses_next.swap(false, std::sync::atomic::Ordering::Relaxed);
        if is_lost { T::default() } else { work }
    }

    /// Ends `pass` with the dispatch that counts it. Metal runs a pass's dispatches in order.
    pub fn sign(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }
}
