//! The elements of a made-up tensor.

use std::fmt;

use anyhow::{Result, bail};
use opweave::{DataType, Tensor};

use crate::inputs::declared::SAMPLE_RATE;

/// A model can declare any size, and must not exhaust the host's memory by doing so.
const MOST_ELEMENTS: usize = 1 << 28;

/// Random elements are the same each time.
#[derive(Clone, Copy)]
pub enum Filling {
    Fractions,
    Pixels,
    All(u32),
    True,
    EmptyStrings,
}

impl Filling {
    pub fn of(name: &str, dtype: DataType, shape: &[usize], length: usize) -> Self {
        let is_length = shape.len() <= 1
            && ["len", "lens", "length", "lengths"]
                .iter()
                .any(|word| name.rsplit('_').next() == Some(word));
        match dtype {
            DataType::String => Self::EmptyStrings,
            DataType::Bool => Self::True,
            _ if SAMPLE_RATE.contains(&name) => Self::All(16_000),
            DataType::Uint8 if shape.len() >= 3 && !name.contains("mask") => Self::Pixels,
            _ if dtype.is_float() => Self::Fractions,
            // With 1, a model of speech would skip nearly all of its input.
            _ if is_length && !name.contains("past") => Self::All(length as u32),
            // It serves as a token, a mask, a size and a divisor alike.
            _ => Self::All(1),
        }
    }

    pub fn tensor(self, dtype: DataType, shape: &[usize]) -> Result<Tensor> {
        let count = check_size(dtype, shape)?;
        let mut random = fastrand::Rng::with_seed(0);
        let tensor = match self {
            Self::Fractions => Tensor::from_vec(shape, (0..count).map(|_| random.f32()).collect()),
            Self::Pixels => Tensor::from_vec(shape, (0..count).map(|_| random.u8(..)).collect()),
            Self::All(value) => Tensor::from_vec(shape, vec![value; count]),
            Self::True => Tensor::from_vec(shape, vec![true; count]),
            Self::EmptyStrings => Tensor::from_strings(shape, vec![String::new(); count]),
        };
        Ok(tensor?.cast(dtype)?)
    }
}

impl fmt::Display for Filling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fractions => f.write_str("random from 0 to 1"),
            Self::Pixels => f.write_str("random from 0 to 255"),
            Self::All(value) => write!(f, "all {value}"),
            Self::True => f.write_str("all true"),
            Self::EmptyStrings => f.write_str("all empty"),
        }
    }
}

/// The number of elements, unless they are too many for a tensor that no file holds.
pub fn check_size(dtype: DataType, shape: &[usize]) -> Result<usize> {
    match shape.iter().try_fold(1usize, |count, &dim| count.checked_mul(dim)) {
        Some(count @ ..=MOST_ELEMENTS) => Ok(count),
        _ => bail!("{dtype}{shape:?} is too large: the limit is {MOST_ELEMENTS} elements"),
    }
}
