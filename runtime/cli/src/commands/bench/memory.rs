//! Where a session's memory goes.

use indicatif::HumanBytes;
use opweave::RunReport;
use serde::Serialize;

/// On the GPU, each figure is the most that any part of a run had.
#[derive(Serialize)]
pub struct Memory {
    weights_bytes: u64,
    /// The buffers of inputs and results, with their spare room, and the uniforms.
    pool_bytes: u64,
    /// The most bytes of inputs and results that are needed at once.
    live_bytes: u64,
    staging_bytes: u64,
    /// The resident memory of the process, where the system tells it.
    host_bytes: Option<u64>,
}

impl Memory {
    pub fn after(run: &RunReport) -> Self {
        Self {
            weights_bytes: run.weights_bytes(),
            pool_bytes: run.pool_bytes(),
            live_bytes: run.live_bytes(),
            staging_bytes: run.staging_bytes(),
            host_bytes: memory_stats::memory_stats().map(|it| it.physical_mem as u64),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (&'static str, String)> {
        let size = |bytes| HumanBytes(bytes).to_string();
        let pool =
            format!("{}, for at most {} alive", size(self.pool_bytes), size(self.live_bytes));
        let gpu = [
            ("  weights", size(self.weights_bytes)),
            ("  activations", pool),
            ("  staging", size(self.staging_bytes)),
        ];
        gpu.into_iter().chain(self.host_bytes.map(|bytes| ("host memory", size(bytes))))
    }
}
