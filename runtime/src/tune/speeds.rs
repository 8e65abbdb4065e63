//! The speeds of an adapter, and what follows from them for plans.

use opweave_kernels::Prices;
use serde::{Deserialize, Serialize};

use crate::plan::OPERATIONS_PER_BYTE;

/// Rates are for a second, and for the whole adapter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Speeds {
    pub compute_units: usize,
    pub operations: f64,
    pub matrix_operations: Option<f64>,
    pub bytes: f64,
    pub dispatches: f64,
}

impl Speeds {
    /// Of the H200 that the costs of candidates are fitted to. Its dispatch takes 1.8 to 2.4 µs.
    const FITTED: Self = Self {
        compute_units: 132,
        operations: 65e12,
        matrix_operations: Some(630e12),
        bytes: 4.1e12,
        dispatches: 480e3,
    };

    /// Whether an adapter can have them.
    pub fn are_possible(&self) -> bool {
        let rates = [self.operations, self.bytes, self.dispatches].into_iter();
        (1..=1 << 12).contains(&self.compute_units)
            && rates.chain(self.matrix_operations).all(|rate| (1.0..1e18).contains(&rate))
    }

    /// Each is a power of two. No cost is more exact, and the noise of measuring seldom changes one.
    pub fn prices(&self) -> Prices {
        let fitted = Self::FITTED;
        let rounded = |ratio: f64| ratio.log2().round().exp2();
        let units = self.compute_units as f64 / fitted.compute_units as f64;
        let of_unit = |fitted: f64, own: f64| rounded(fitted * units / own);
        let fragments = fitted.matrix_operations.zip(self.matrix_operations);
        Prices {
            arithmetic: of_unit(fitted.operations, self.operations),
            fragments: fragments.map_or(1.0, |(fitted, own)| of_unit(fitted, own)),
            memory: of_unit(fitted.bytes, self.bytes),
            dispatch: rounded(fitted.dispatches / self.dispatches),
        }
    }

    /// The work that real shaders do in about a quarter of a second, at a quarter of these speeds.
    pub fn work_per_submission(&self) -> u64 {
        let by_memory = self.bytes * OPERATIONS_PER_BYTE as f64;
        (self.operations.min(by_memory) / 16.0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_leaves_the_fitted_prices_as_they_are() {
        for factor in [0.75, 1.0, 1.3] {
            let Speeds { operations, matrix_operations, bytes, dispatches, .. } = Speeds::FITTED;
            let measured = Speeds {
                operations: operations * factor,
                matrix_operations: matrix_operations.map(|rate| rate / factor),
                bytes: bytes * factor,
                dispatches: dispatches / factor,
                ..Speeds::FITTED
            };
            assert_eq!(measured.prices(), Prices::FITTED);
        }
    }

    #[test]
    fn an_integrated_gpu_is_priced_by_the_compute_unit_and_gets_less_work_at_once() {
        let integrated = Speeds {
            compute_units: 8,
            operations: 2e12,
            matrix_operations: Some(2.4e12),
            bytes: 55e9,
            dispatches: 100e3,
        };
        let prices = Prices { arithmetic: 2.0, fragments: 16.0, memory: 4.0, dispatch: 4.0 };
        assert_eq!(integrated.prices(), prices);
        assert!(integrated.work_per_submission() < Speeds::FITTED.work_per_submission() / 30);
    }

    #[test]
    fn no_adapter_has_no_units_or_endless_speed() {
        assert!(Speeds::FITTED.are_possible());
        assert!(!Speeds { compute_units: 0, ..Speeds::FITTED }.are_possible());
        assert!(!Speeds { bytes: f64::INFINITY, ..Speeds::FITTED }.are_possible());
        assert!(!Speeds { matrix_operations: Some(0.0), ..Speeds::FITTED }.are_possible());
    }
}
