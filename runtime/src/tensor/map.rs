//! Maps, which classical models take and give.

use opweave_kernels::{DataType, Result, ensure};

use super::array::Tensor;

/// A map from `int64` or strings to single elements.
///
/// ```
/// use opweave::{Map, Tensor};
///
/// let keys = Tensor::from_strings([2], vec!["age".into(), "height".into()])?;
/// let features = Map::new(keys, Tensor::from_slice([2], &[41.0_f32, 1.8])?)?;
/// assert_eq!(features.values().shape(), [2]);
/// # Ok::<(), opweave::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Map(pub(crate) Box<[Tensor; 2]>);

impl Map {
    /// Takes two vectors of one length. Of equal keys, an operator heeds the last.
    pub fn new(keys: Tensor, values: Tensor) -> Result<Self> {
        parts(keys, values, 1).map(Self)
    }

    /// The vector of keys.
    pub fn keys(&self) -> &Tensor {
        &self.0[0]
    }

    /// The value of each key.
    pub fn values(&self) -> &Tensor {
        &self.0[1]
    }
}

/// A sequence of maps that all have the same keys, such as a classifier's probabilities by class.
#[derive(Clone, Debug)]
pub struct Maps(pub(crate) Box<[Tensor; 2]>);

impl Maps {
    /// Takes a vector of keys, and a matrix with a row for each map and a column for each key.
    pub fn new(keys: Tensor, values: Tensor) -> Result<Self> {
        parts(keys, values, 2).map(Self)
    }

    /// The vector of keys.
    pub fn keys(&self) -> &Tensor {
        &self.0[0]
    }

    /// The matrix with a row for each map.
    pub fn values(&self) -> &Tensor {
        &self.0[1]
    }
}

fn parts(keys: Tensor, values: Tensor, rank: usize) -> Result<Box<[Tensor; 2]>> {
    let dtype = keys.dtype();
    let is_key = matches!(dtype, DataType::Int64 | DataType::String);
    ensure!(is_key, InvalidInput, "the keys of a map are int64 or strings, not {dtype}");
    let (own, other) = (keys.shape(), values.shape());
    let fits = other.len() == rank && own == &other[rank - 1..];
    ensure!(fits, InvalidInput, "keys of shape {own:?} do not fit values of shape {other:?}");
    Ok(Box::new([keys, values]))
}
