//! Stands for a program that already uses wgpu: it owns the device, and knows nothing of models.

use opweave::wgpu_31::wgpu;

use crate::Result;

pub struct Engine {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

impl Engine {
    pub async fn start() -> Result<Self> {
        let settings = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        let adapter = wgpu::Instance::new(settings).request_adapter(&Default::default()).await?;
        let (device, queue) = adapter.request_device(&Default::default()).await?;
        Ok(Self { device, queue })
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let settings =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.device.create_buffer(&settings)
    }

    /// Submits a pass that draws the first `pixels` of `frame`, and does not wait for it.
    pub fn paint(&self, frame: &wgpu::Buffer, pixels: u32) {
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some("paint"),
            layout: None,
            module: &self.device.create_shader_module(wgpu::include_wgsl!("paint.wgsl")),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: frame.as_entire_binding() }],
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(pixels, 1, 1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }

    /// Reads the first `count` floats of `buffer`, where a real engine would draw with them.
    pub fn screenshot(&self, buffer: &wgpu::Buffer, count: usize) -> Result<Vec<f32>> {
        let size = (count * size_of::<f32>()) as u64;
        let copy = self.buffer(size, wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, size);
        self.queue.submit([encoder.finish()]);

        let (sender, mapped) = std::sync::mpsc::channel();
        copy.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        mapped.recv()??;
        Ok(bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..)?))
    }
}
