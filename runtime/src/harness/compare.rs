//! Whether an output is the expected one.

use opweave_kernels::{DataType, Result, Shape, bail, ensure};

use super::array::{Array, coordinates};
use crate::tensor::Tensor;

/// A share of an element's magnitude, or of the mean magnitude if that is larger.
fn usual_tolerance(dtype: DataType) -> f64 {
    match dtype {
        DataType::Float64 => 1e-6,
        DataType::Float32 => 1e-4,
        DataType::Float16 => 4e-3,
        DataType::Bfloat16 => 3e-2,
        _ => 0.25,
    }
}

/// Fails with the way in which `got` differs from `expected` as a tensor of `dtype`.
pub(super) fn compare(
    got: &Tensor,
    expected: &Array,
    dtype: DataType,
    tolerance: Option<f64>,
) -> Result<()> {
    let stored =
        expected.to_tensor(dtype).map_err(|error| error.within("the function's result"))?;
    ensure!(
        (got.dtype(), got.shape()) == (dtype, expected.shape()),
        "it is {}{}, expected {dtype}{}",
        got.dtype(),
        Shape::from(got.shape()),
        Shape::from(expected.shape())
    );

    let (count, got, stored) = (got.len(), Array::of(got)?, Array::of(&stored)?);
    let tolerance = tolerance.unwrap_or(usual_tolerance(dtype));
    let finite = expected.iter().filter(|number| number.is_finite());
    let mean = finite.map(|number| number.abs() / count as f64).sum::<f64>();
    let agrees = |&at: &usize| match dtype {
        DataType::String => got.strings()[at] == stored.strings()[at],
        _ if got[at] == stored[at] || (got[at].is_nan() && stored[at].is_nan()) => true,
        _ if !dtype.is_float() || !expected[at].is_finite() => false,
        _ => (got[at] - expected[at]).abs() <= tolerance * expected[at].abs().max(mean),
    };
    let wrong: Vec<_> = (0..count).filter(|at| !agrees(at)).collect();
    let Some(&first) = wrong.first() else { return Ok(()) };
    bail!(
        "the element at {:?} is {}, expected {}; {} of {count} differ",
        coordinates(expected.shape(), first),
        got.show(first),
        stored.show(first),
        wrong.len()
    )
}
