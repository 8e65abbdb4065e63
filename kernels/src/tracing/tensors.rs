//! What the runtime may know and make of tensors, and a kernel's author may not.

use std::sync::Arc;

use crate::host::{HostData, Scalar};
use crate::ir::{BufferId, Source};
use crate::record::Tensor;
use crate::types::{DataType, Layout, Result, Shape};

/// The view of `source` that has this type and layout, which must lie within it.
pub fn view(dtype: DataType, layout: Layout, source: Source) -> Tensor {
    Tensor::new(dtype, layout, source)
}

/// What `tensor` is a view of.
pub fn source_of(tensor: &Tensor) -> &Source {
    &tensor.source
}

/// Where the elements of `tensor` lie in its source.
pub fn layout_of(tensor: &Tensor) -> &Layout {
    &tensor.layout
}

/// A tensor of `shape` with these known values.
pub fn constant(shape: Shape, data: impl Into<Arc<HostData>>) -> Result<Tensor> {
    Tensor::on_host(shape, data)
}

/// Refuses a shape that no memory could hold. An axis of size 0 does not excuse the others.
pub fn checked_shape(shape: Shape) -> Result<Shape> {
    shape.checked()
}

/// The stack of no tensors of this shape and type.
pub fn empty_stack(item: &[usize], dtype: DataType) -> Result<Tensor> {
    Tensor::empty(Shape::join([&[0], item]), dtype)
}

/// `tensor` as a weight, which is uploaded once, if its values are known.
pub fn as_weight(tensor: &Tensor) -> Option<Tensor> {
    let source = match &tensor.source {
        Source::Host(data) if data.weight_id().is_none() => {
            Source::Host(Arc::new(HostData::clone(data).into_weight()))
        }
        Source::Host(_) | Source::Index => tensor.source.clone(),
        Source::Packed(_) | Source::Device(_) => return None,
    };
    Some(Tensor::new(tensor.dtype, tensor.layout.clone(), source))
}

/// The buffer that `tensor` is a view of, unless its values are known.
pub fn buffer_of(tensor: &Tensor) -> Option<BufferId> {
    match tensor.source {
        Source::Device(buffer) => Some(buffer),
        _ => None,
    }
}

/// The values of `tensor` in row-major order, if they are known and at most `limit`.
pub fn known_values(tensor: &Tensor, limit: usize) -> Option<Vec<Scalar>> {
    let is_wanted = tensor.shape().elements() <= limit && tensor.dtype().is_computable();
    Some(is_wanted.then(|| tensor.unmetered_scalars())?.ok()?.collect())
}
