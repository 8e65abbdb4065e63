//! What kernels know of the adapter.

use opweave_macros::Named;

use super::DataType;

/// How much of a GPU beyond WebGPU's guarantees is used.
///
/// Tiers fuse, tile and sum differently, so their floats may differ by rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Named)]
#[non_exhaustive]
pub enum Tier {
    /// At most WebGPU's default limits, and shaders without optional features.
    Baseline = 0,
    /// The adapter's own limits, and still shaders without optional features.
    Native = 1,
    /// The adapter's own limits, and shaders with cooperative matrices, `f16` and subgroups.
    Matrix = 2,
}

/// The limits and features of the device that a plan is made for.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The tier that the device was opened with.
    pub tier: Tier,
    /// Storage buffers that one shader can bind.
    pub storage_buffers: usize,
    /// Bytes of workgroup memory.
    pub workgroup_memory: usize,
    /// Bytes that one binding can span. Larger storage lies in pages of this size.
    pub binding_size: u64,
    /// Roughly how many workgroups run at once. Tiles are chosen to make at least as many.
    pub compute_units: usize,
    /// The cooperative matrices, at the tier that has them.
    pub matrices: Option<Matrices>,
    /// Whether `float32` operands may be rounded to `float16` to use those.
    pub float16_products: bool,
}

/// Square cooperative matrices that multiply `f16` and sum in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices {
    /// Their rows and columns: 8 or 16.
    pub size: usize,
    /// The threads that share one, which must be the same in every shader.
    pub subgroup: usize,
}

impl Capabilities {
    /// WebGPU's default limits.
    pub const BASELINE: Self = Self {
        tier: Tier::Baseline,
        storage_buffers: 8,
        workgroup_memory: 16 << 10,
        binding_size: 128 << 20,
        compute_units: 16,
        matrices: None,
        float16_products: false,
    };

    /// The cooperative matrices, if products of `dtype` may use them.
    pub(crate) fn matrices_for(&self, dtype: DataType) -> Option<Matrices> {
        use DataType::{Float16, Float32};
        self.matrices.filter(|_| dtype == Float16 || (dtype == Float32 && self.float16_products))
    }
}
