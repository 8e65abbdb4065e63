//! What kernels know of the adapter.

use std::hash::Hash;

use opweave_macros::Named;

use super::DataType;
use super::features::{Features, Matrices, MatrixShapes};
use super::tuning::{Choices, Decision, Prices};

/// A cap on how much of a GPU beyond WebGPU's guarantees is used.
///
/// Below the cap, each feature is used if the adapter has it, whatever others it lacks.
/// Tiers fuse, tile and sum differently, so their floats may differ by rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Named)]
#[non_exhaustive]
pub enum Tier {
    /// At most WebGPU's default limits, and shaders without optional features.
    Baseline = 0,
    /// The adapter's own limits, and its subgroups, `f16` and `f64` where it has them.
    Native = 1,
    /// Its cooperative matrices too.
    Matrix = 2,
}

impl Features {
    /// Those that `tier` allows.
    pub fn capped(self, tier: Tier) -> Self {
        match tier {
            Tier::Baseline => Self {
                subgroups: None,
                f16: false,
                u64: false,
                f64: false,
                ..self.capped(Tier::Native)
            },
            Tier::Native => Self { matrix_shapes: MatrixShapes::NONE, ..self },
            Tier::Matrix => self,
        }
    }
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
    /// What the costs of a primitive's candidates are multiplied by.
    pub prices: Prices,
    /// How it then picks among them.
    pub choices: Choices,
    /// The adapter's features, as far as the tier allows them.
    pub features: Features,
    /// Whether `float32` operands may be rounded to `float16` to use cooperative matrices.
    pub float16_products: bool,
    /// Whether an author's shader fails the run if it writes past an output. It takes a binding.
    pub guards_writes: bool,
}

impl Capabilities {
    /// WebGPU's default limits.
    pub const BASELINE: Self = Self {
        tier: Tier::Baseline,
        storage_buffers: 8,
        workgroup_memory: 16 << 10,
        binding_size: 128 << 20,
        compute_units: 16,
        prices: Prices::FITTED,
        choices: Choices::Cheapest,
        features: Features::NONE,
        float16_products: false,
        guards_writes: false,
    };

    /// Picks a setting for some `work`, given a `rule` that fills so many compute units. The
    /// candidates are what the rule gives for this device, and for smaller and larger ones.
    pub(crate) fn choose_to_fill<T: Copy + PartialEq>(
        &self,
        work: impl Hash,
        rule: impl Fn(usize) -> T,
    ) -> (T, Decision) {
        let quarters = [4, 2, 8, 1, 16];
        let settings = quarters.map(|quarters| rule((self.compute_units * quarters).div_ceil(4)));
        let prices: [f64; 5] = std::array::from_fn(|at| {
            let is_repeated = settings[..at].contains(&settings[at]);
            if is_repeated { f64::INFINITY } else { 1.0 + at as f64 / 4.0 }
        });
        let decision = self.choices.decide(work, &prices);
        (settings[decision.candidate], decision)
    }

    /// The cooperative matrices, if products of `dtype` may use them.
    pub(crate) fn matrices_for(&self, dtype: DataType) -> Option<Matrices> {
        use DataType::{Float16, Float32};
        let is_allowed = dtype == Float16 || (dtype == Float32 && self.float16_products);
        is_allowed.then(|| self.features.matrices())?
    }
}
