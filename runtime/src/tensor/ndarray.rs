//! Conversions between tensors and ndarray's arrays.

use ::ndarray::{ArrayBase, ArrayViewD, Data, Dimension};
use opweave_kernels::{Element, Result, error};

use super::array::Tensor;

impl Tensor {
    /// Copies an array of any memory order into a tensor.
    pub fn from_ndarray<S: Data<Elem: Element>, D: Dimension>(
        array: &ArrayBase<S, D>,
    ) -> Result<Self> {
        Self::from_vec(array.shape(), array.iter().copied().collect())
    }

    /// Views a host tensor of type `T` as an array.
    pub fn as_ndarray<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(self.shape(), self.as_slice()?)
            .map_err(|cause| error!(InvalidInput, "{cause}"))
    }
}
