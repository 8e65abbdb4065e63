//! Times dispatches with timestamp queries.

use std::time::Duration;

use opweave_kernels::{DataType, Result, ensure, padded_size};

use super::buffer::{Buffer, Usage};
use super::connection::Gpu;
use super::encoder::{BoundCommand, Encoder};
use super::queue::Wait;

/// The timestamps around each dispatch of one segment.
pub(crate) struct Timer {
    sets: Vec<wgpu::QuerySet>,
    resolved: Buffer,
    count: usize,
}

impl Timer {
    const QUERIES_PER_SET: usize = wgpu::QUERY_SET_MAX_QUERIES as usize;

    pub fn new(gpu: &Gpu, dispatches: usize) -> Result<Self> {
        let can_time = gpu.raw.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        ensure!(can_time, Unsupported, "the device has no timestamp queries");
        let count = 2 * dispatches;
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: wgpu::QUERY_SET_MAX_QUERIES,
        };
        let sets = (0..count.div_ceil(Self::QUERIES_PER_SET))
            .map(|_| gpu.raw.create_query_set(&descriptor));
        let resolved = Buffer::new(gpu, padded_size(DataType::Uint64, count), Usage::Timestamps);
        Ok(Self { sets: sets.collect(), resolved, count })
    }

    /// Gives the dispatches of the command at `position` a pass of their own, between two timestamps.
    pub fn encode(&self, encoder: &mut Encoder, position: usize, dispatches: &[BoundCommand]) {
        let query = (2 * position % Self::QUERIES_PER_SET) as u32;
        let timestamps = wgpu::ComputePassTimestampWrites {
            query_set: &self.sets[2 * position / Self::QUERIES_PER_SET],
            beginning_of_pass_write_index: Some(query),
            end_of_pass_write_index: Some(query + 1),
        };
        let descriptor =
            wgpu::ComputePassDescriptor { label: None, timestamp_writes: Some(timestamps) };
        let mut pass = encoder.raw.begin_compute_pass(&descriptor);
        dispatches.iter().for_each(|dispatch| dispatch.record(&mut pass));
        drop(pass);
        if 2 * (position + 1) == self.count {
            self.resolve(encoder);
        }
    }

    fn resolve(&self, encoder: &mut Encoder) {
        for (set, first) in self.sets.iter().zip((0..).step_by(Self::QUERIES_PER_SET)) {
            let count = (self.count - first).min(Self::QUERIES_PER_SET) as u32;
            encoder.raw.resolve_query_set(set, 0..count, self.resolved.raw(), 8 * first as u64);
        }
    }

    /// When each dispatch began and ended, counted from the start of the first.
    pub async fn read(self, gpu: &Gpu, wait: Wait) -> Result<Vec<[Duration; 2]>> {
        let data = gpu.download(&self.resolved, DataType::Uint64, self.count, wait).await?;
        let ticks: Vec<[u64; 2]> = bytemuck::pod_collect_to_vec(data.bytes());
        let period = f64::from(gpu.queue.get_timestamp_period());
        let elapsed = |tick: u64| {
            Duration::from_nanos((tick.saturating_sub(ticks[0][0]) as f64 * period) as u64)
        };
        Ok(ticks.iter().map(|pair| pair.map(elapsed)).collect())
    }
}
