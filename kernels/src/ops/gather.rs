//! Operators that read at indices which come from data.

use crate::prelude::*;
use crate::shape::resolve_index;

#[kernel(domain = "ai.onnx", since = 1)]
pub(crate) fn gather(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    #[attr(default = 0)] axis: i64,
) -> Result<Tensor> {
    let axis = data.shape().axis(axis)?;
    let size = data.shape()[axis];
    ensure!(indices.dtype().is_integer(), "the indices are {}, not integers", indices.dtype());
    if let Some(index) = indices.known_scalar().filter(|_| indices.rank() == 0) {
        let Some(index) = resolve_index(index.to_i64(), size) else {
            bail!("index {index} is out of range for axis {axis} of {}", data.shape())
        };
        return data.pick(axis, index);
    }
    let is_empty = indices.shape().elements() == 0;
    ensure!(size > 0 || is_empty, "any index is out of range for axis {axis} of {}", data.shape());

    let (outer, inner) = (&data.shape()[..axis], &data.shape()[axis + 1..]);
    let shape = Shape::join([outer, indices.shape(), inner]);
    let index = indices.padded_rank(0, inner.len()).expr().checked_index(size);
    let mut coordinates = Expr::coordinates(&shape);
    coordinates.splice(axis..axis + indices.rank(), [index]);
    cx.map(data.at(&coordinates))
}
