//! The elements of any value as numbers, and how far two values are apart.

use std::hash::BuildHasher;

use half::{bf16, f16};
use opweave_kernels::{DataType, Element, Result};
use rustc_hash::FxBuildHasher;

use crate::tensor::{Tensor, Value};

/// The least magnitude that `float16` rounds to infinity.
pub(super) const FLOAT16_OVERFLOW: f64 = 65520.0;

pub(super) struct Elements {
    /// Of each tensor.
    shapes: Vec<Vec<usize>>,
    numbers: Vec<f64>,
    /// The largest finite magnitude.
    pub largest: f64,
}

impl Elements {
    pub fn of(value: &Value) -> Result<Self> {
        let mut numbers = Vec::new();
        value.tensors().iter().try_for_each(|tensor| append(&mut numbers, tensor))?;
        let finite = numbers.iter().map(|number| number.abs()).filter(|size| size.is_finite());
        Ok(Self {
            shapes: value.tensors().iter().map(|tensor| tensor.shape().to_vec()).collect(),
            largest: finite.fold(0.0, f64::max),
            numbers,
        })
    }

    pub fn count(&self, counts: impl Fn(f64) -> bool) -> usize {
        self.numbers.iter().filter(|&&number| counts(number)).count()
    }

    /// The largest difference of two elements, as a share of the largest magnitude in either.
    /// Another shape, and NaN or infinity in only one of them, count as 1.
    pub fn distance(&self, other: &Self) -> f64 {
        if self.shapes != other.shapes {
            return 1.0;
        }
        let scale = self.largest.max(other.largest);
        let apart = |(&a, &b): (&f64, &f64)| match a.is_finite() && b.is_finite() {
            _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
            true => (a / scale - b / scale).abs(),
            false => 1.0,
        };
        self.numbers.iter().zip(&other.numbers).map(apart).fold(0.0, f64::max)
    }
}

fn append(numbers: &mut Vec<f64>, tensor: &Tensor) -> Result<()> {
    fn widen<T: Element + Into<f64>>(numbers: &mut Vec<f64>, tensor: &Tensor) -> Result<()> {
        numbers.extend(tensor.as_slice::<T>()?.iter().map(|&element| element.into()));
        Ok(())
    }

    let parts = |dtype| Tensor::from_bytes(dtype, [tensor.len(), 2], tensor.as_bytes()?.to_vec());
    match tensor.dtype() {
        DataType::Float32 => widen::<f32>(numbers, tensor),
        DataType::Float16 => widen::<f16>(numbers, tensor),
        DataType::Bfloat16 => widen::<bf16>(numbers, tensor),
        DataType::Complex64 => widen::<f32>(numbers, &parts(DataType::Float32)?),
        DataType::Complex128 => widen::<f64>(numbers, &parts(DataType::Float64)?),
        DataType::String => {
            // Strings are only ever equal or not.
            let hash = |text| f64::from(FxBuildHasher.hash_one(text) as u32);
            numbers.extend(tensor.as_strings()?.iter().map(hash));
            Ok(())
        }
        _ => widen::<f64>(numbers, &tensor.cast(DataType::Float64)?),
    }
}

/// How far a value may be from its reference.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    pub given: Option<f64>,
    /// Whether products round their `float32` operands to `float16`.
    pub rounds_products: bool,
}

impl Tolerance {
    pub fn of(self, value: &Value) -> f64 {
        let Some(dtype) = value.tensors().last().map(Tensor::dtype) else { return 0.0 };
        match dtype {
            // A quantized value that lies between two codes may get either.
            DataType::Int8 | DataType::Uint8 | DataType::Int16 | DataType::Uint16 => 1e-2,
            _ if !dtype.is_float() => 0.0,
            _ if let Some(given) = self.given => given,
            DataType::Float64 => 1e-6,
            DataType::Float32 if !self.rounds_products => 1e-3,
            DataType::Float32 | DataType::Float16 => 1e-2,
            DataType::Bfloat16 => 5e-2,
            _ => 0.25,
        }
    }
}
