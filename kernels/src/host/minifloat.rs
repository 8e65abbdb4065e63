//! The floating-point formats narrower than `float32`. `library/packing.wgsl` mirrors this file.

use crate::types::DataType;

/// Which bit patterns of a format are no finite numbers. The shaders use these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Specials {
    /// The highest exponent holds infinity and NaN.
    Ieee = 0,
    /// All ones is NaN.
    HighestIsNan = 1,
    /// Negative zero is NaN.
    NegativeZeroIsNan = 2,
    None = 3,
}

/// A format with a sign, an exponent and a mantissa.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

impl Format {
    pub fn of(dtype: DataType) -> Option<Self> {
        let (exponent_bits, mantissa_bits, bias, specials) = match dtype {
            DataType::Float16 => (5, 10, 15, Specials::Ieee),
            DataType::Bfloat16 => (8, 7, 127, Specials::Ieee),
            DataType::Float8E4M3Fn => (4, 3, 7, Specials::HighestIsNan),
            DataType::Float8E4M3Fnuz => (4, 3, 8, Specials::NegativeZeroIsNan),
            DataType::Float8E5M2 => (5, 2, 15, Specials::Ieee),
            DataType::Float8E5M2Fnuz => (5, 2, 16, Specials::NegativeZeroIsNan),
            DataType::Float6E2M3 => (2, 3, 1, Specials::None),
            DataType::Float6E3M2 => (3, 2, 3, Specials::None),
            DataType::Float4E2M1 => (2, 1, 1, Specials::None),
            _ => return None,
        };
        Some(Self { exponent_bits, mantissa_bits, bias, specials })
    }

    fn sign_bit(self) -> u32 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    fn highest_finite(self) -> u32 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::HighestIsNan => self.sign_bit() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign_bit() - 1,
        }
    }

    /// The largest finite value.
    pub fn max(self) -> f64 {
        self.decode(self.highest_finite())
    }

    pub fn decode(self, bits: u32) -> f64 {
        let code = bits & (self.sign_bit() - 1);
        let magnitude = match self.specials {
            Specials::Ieee if code == self.highest_finite() + 1 => f64::INFINITY,
            Specials::NegativeZeroIsNan if bits == self.sign_bit() => f64::NAN,
            _ if code > self.highest_finite() => f64::NAN,
            _ => {
                let exponent = (code >> self.mantissa_bits).max(1);
                let steps = code - ((exponent - 1) << self.mantissa_bits);
                libm::ldexp(steps.into(), exponent as i32 - self.bias - self.mantissa_bits as i32)
            }
        };
        if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
    }

    /// Rounds to the nearest value, ties to even. What is too large becomes infinity, else NaN,
    /// else the largest value.
    pub fn encode(self, value: f64) -> u32 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if value.is_nan() {
            return match self.specials {
                Specials::Ieee => {
                    sign | (self.highest_finite() + 1) | 1 << (self.mantissa_bits - 1)
                }
                Specials::HighestIsNan => sign | (self.sign_bit() - 1),
                Specials::NegativeZeroIsNan | Specials::None => self.sign_bit(),
            };
        }
        let magnitude = value.abs().min(2.0 * self.max());
        let exponent = libm::ilogb(magnitude).max(1 - self.bias);
        let steps = libm::ldexp(magnitude, self.mantissa_bits as i32 - exponent).round_ties_even();
        let code = (((exponent + self.bias - 1) as u32) << self.mantissa_bits) + steps as u32;
        match self.specials {
            Specials::NegativeZeroIsNan if code == 0 => 0,
            _ if code <= self.highest_finite() => sign | code,
            Specials::Ieee | Specials::HighestIsNan => sign | (self.highest_finite() + 1),
            Specials::NegativeZeroIsNan => self.sign_bit(),
            Specials::None => sign | self.highest_finite(),
        }
    }
}

/// The value of a `float8e8m0`, which is an exponent alone.
pub(crate) fn decode_power_of_two(bits: u32) -> f64 {
    if bits == 0xff { f64::NAN } else { libm::ldexp(1.0, bits as i32 - 127) }
}

/// The `float8e8m0` at or below the magnitude of `value`.
pub(crate) fn encode_power_of_two(value: f64) -> u32 {
    ((value as f32).to_bits() >> 23) & 0xff
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn every_number_round_trips() {
        for format in DataType::ALL.iter().filter_map(|&dtype| Format::of(dtype)) {
            for bits in (0..2 * format.sign_bit()).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits);
            }
        }
    }

    #[test]
    fn float16_rounds_as_the_half_crate_does() {
        let format = Format::of(DataType::Float16).unwrap();
        for value in (0..0x7f80_0000).step_by(0x1000).map(f32::from_bits) {
            assert_eq!(format.encode(value.into()), f16::from_f32(value).to_bits().into());
        }
    }
}
