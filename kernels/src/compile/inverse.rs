//! Division by a number that the host knows, as a product.
//!
//! No GPU divides integers in hardware. A compiler spends some thirty dependent instructions on
//! each quotient, and shaders take one for every axis of a strided operand.

/// The quotient of `n` is the high word of `(n + increment) * factor`, shifted right by `shift`.
///
/// That is exact for every `n` below `u32::MAX`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inverse {
    pub factor: u32,
    shift: u32,
    increment: u32,
}

impl Inverse {
    /// As in WGSL, a divisor of 0 counts as 1.
    pub fn of(divisor: u32) -> Self {
        let divisor = u64::from(divisor.max(1));
        let shift = divisor.ilog2();
        if divisor.is_power_of_two() {
            return Self { factor: u32::MAX, shift, increment: 1 };
        }
        let power = 1 << (32 + shift);
        let (below, rest) = ((power / divisor) as u32, power % divisor);
        // One of the two neighbours of the exact factor is near enough.
        match divisor - rest <= 1 << shift {
            true => Self { factor: below + 1, shift, increment: 0 },
            false => Self { factor: below, shift, increment: 1 },
        }
    }

    /// The shift, and above its five bits the increment.
    pub fn steps(self) -> u32 {
        self.shift | self.increment << 5
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotients_are_exact_on_both_sides_of_a_multiple() {
        const LAST: u32 = u32::MAX - 1;

        let around = |bit: u32| (1 << bit) - 3..=(1 << bit) + 3;
        for divisor in (1..5000).chain((12..32).flat_map(around)).chain([LAST, u32::MAX]) {
            let inverse = Inverse::of(divisor);
            let quotient = |n: u32| {
                let product = u64::from(n + (inverse.steps() >> 5)) * u64::from(inverse.factor);
                ((product >> 32) as u32).wrapping_shr(inverse.steps())
            };
            // The error grows with the dividend, so the last multiple decides.
            let multiple = LAST / divisor * divisor;
            for n in [0, divisor - 1, divisor.min(LAST), multiple.max(1) - 1, multiple, LAST] {
                assert_eq!(quotient(n), n / divisor, "{n} / {divisor}");
            }
        }
    }
}
