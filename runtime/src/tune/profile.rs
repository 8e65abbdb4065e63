//! What users see of the speeds of an adapter.

use std::time::Duration;

use opweave_kernels::Result;

use super::kept;
use super::speeds::Speeds;
use crate::gpu::Device;

/// The speeds of an adapter, by which tiles are chosen and submissions are cut.
///
/// A GPU's is measured for its first session, and kept on disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile(Speeds);

impl Profile {
    /// Measures the adapter anew, in less than a second. The sessions that are built from then on
    /// use the result, in this process and in later ones.
    ///
    /// It fails if [tuning](crate::DeviceBuilder::tuning) is off, its folder cannot be written, or
    /// another program keeps the GPU busy.
    pub fn measure(device: &Device) -> Result<Self> {
        pollster::block_on(kept::measure_anew(device)).map(Self)
    }

    /// How many workgroups compute at once without slowing each other.
    pub fn compute_units(&self) -> usize {
        self.0.compute_units
    }

    /// Multiplications and additions of `f32`.
    pub fn operations_per_second(&self) -> f64 {
        self.0.operations
    }

    /// The same on cooperative matrices, if the device uses any.
    pub fn matrix_operations_per_second(&self) -> Option<f64> {
        self.0.matrix_operations
    }

    /// The bytes that a copy reads and writes.
    pub fn bytes_per_second(&self) -> f64 {
        self.0.bytes
    }

    /// What a dispatch that waits for the one before takes at least.
    pub fn dispatch_time(&self) -> Duration {
        Duration::from_secs_f64(self.0.dispatches.recip())
    }
}
