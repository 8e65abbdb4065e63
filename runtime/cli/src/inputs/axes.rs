//! Adds the axes of size 1 that a model declares and a value lacks.

use anyhow::Result;
use opweave::{DataType, Dim, Tensor};

use super::declared::fixed;

/// Whether a model that declares `dims` takes this shape.
pub fn fits(shape: &[usize], dims: &[Dim]) -> bool {
    let takes = |(dim, &size)| fixed(dim).is_none_or(|fixed| fixed == size);
    shape.len() == dims.len() && dims.iter().zip(shape).all(takes)
}

/// The shape with the axes that it lacks, and what they are, if it then fits.
pub fn complete(shape: &[usize], dims: &[Dim]) -> Option<(Vec<usize>, &'static str)> {
    let candidates = match *shape {
        _ if shape.len() >= dims.len() => return None,
        [] => vec![(vec![1; dims.len()], "added axes of size 1")],
        [length] => {
            vec![(vec![1, length], "added a batch axis"), (vec![length, 1], "made it a column")]
        }
        _ => vec![([&[1], shape].concat(), "added a batch axis")],
    };
    candidates.into_iter().find(|(shape, _)| fits(shape, dims))
}

/// The same elements of a host tensor, in another shape.
pub fn reshape(tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
    Ok(match tensor.dtype() {
        DataType::String => Tensor::from_strings(shape, tensor.as_strings()?.to_vec())?,
        dtype => Tensor::from_bytes(dtype, shape, tensor.as_bytes()?.to_vec())?,
    })
}
