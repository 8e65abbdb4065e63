//! Joins tensors along an axis.

use crate::primitives::append;
use crate::record::prelude::*;
use crate::types::Origin;

/// A map reads every operand for every element, so many are joined in stages.
const MAX_OPERANDS: usize = 4;

/// Joins tensors that differ only in their size along `axis`.
pub(crate) fn concat(cx: &mut Context, tensors: &[Tensor], axis: i64) -> Result<Tensor> {
    // Exporters write an empty operand with any shape.
    let filled: Vec<&Tensor> = tensors.iter().filter(|x| x.shape().elements() > 0).collect();
    let Some(first) = filled.first().copied().or(tensors.first()) else {
        bail!("there is nothing to join")
    };
    let axis = first.shape().axis(axis)?;
    let matches = |x: &Tensor| {
        x.rank() == first.rank() && x.shape().with(axis, 0) == first.shape().with(axis, 0)
    };
    let mut total = 0_usize;
    for x in tensors {
        let fits = x.dtype() == first.dtype() && (matches(x) || x.shape().elements() == 0);
        ensure!(fits, "cannot join {first:?} and {x:?} along axis {axis}");
        total = total.saturating_add(if matches(x) { x.shape()[axis] } else { 0 });
    }
    let shape = first.shape().with(axis, total).checked()?;
    if let [past, new] = filled[..]
        && let Some(appended) = append(cx, past, new, axis, None)?
    {
        return Ok(appended);
    }
    match filled[..] {
        [] => Tensor::empty(shape, first.dtype()),
        [only] => Ok(only.clone()),
        _ => join(cx, &filled, axis, shape),
    }
}

fn join(cx: &mut Context, tensors: &[&Tensor], axis: usize, shape: Shape) -> Result<Tensor> {
    let is_small = shape.elements() <= cx.host_limit && tensors.iter().all(|x| x.is_known());
    if is_small || !tensors[0].dtype().fits_gpu_buffer() {
        return join_on_host(cx, tensors, axis, shape);
    }
    if tensors.len() > MAX_OPERANDS {
        let tensors: Vec<Tensor> = tensors.iter().copied().cloned().collect();
        let groups = tensors.chunks(tensors.len().div_ceil(MAX_OPERANDS));
        let joined: Vec<_> =
            groups.map(|group| concat(cx, group, axis as i64)).collect::<Result<_>>()?;
        return concat(cx, &joined, axis as i64);
    }

    let mut coordinates = Expr::coordinates(&shape);
    let position = coordinates[axis].clone();
    let mut joined = tensors[0].at(&coordinates);
    let mut start = tensors[0].shape()[axis];
    for x in &tensors[1..] {
        coordinates[axis] = &position - start;
        joined = position.lt(start).select(joined, x.at(&coordinates));
        start += x.shape()[axis];
    }
    let joined = cx.map(joined)?;
    let varies = tensors.iter().any(|x| x.shape().origin(axis) != Origin::FIXED);
    Ok(if varies { joined.varying_as(&shape.varying_at(axis)) } else { joined })
}

fn join_on_host(
    cx: &mut Context,
    tensors: &[&Tensor],
    axis: usize,
    shape: Shape,
) -> Result<Tensor> {
    let dtype = tensors[0].dtype();
    if axis == 0 && tensors.iter().all(|x| x.is_known()) {
        return Tensor::on_host(shape, cx.joined_data(dtype, tensors)?);
    }
    let parts = tensors.iter().map(|x| cx.read(x)?.move_axis(axis as i64, 0));
    let parts: Vec<_> = parts.collect::<Result<_>>()?;
    let data = cx.joined_data(dtype, &parts.iter().collect::<Vec<_>>())?;
    let axis_first = Shape::join([&shape[axis..=axis], &shape[..axis], &shape[axis + 1..]]);
    Tensor::on_host(axis_first, data)?.move_axis(0, axis as i64)
}
