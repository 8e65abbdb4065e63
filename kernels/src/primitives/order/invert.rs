//! Turns writing at indices into reading at indices, which a map can do for any type.

use super::scan;
use crate::ir::{Template, builtin};
use crate::record::prelude::*;

static INVERT: Template = builtin!("order", "invert");

/// For each of `slots` slots, the row-major position of the last of the `int32` `targets` that
/// names it, or -1. A target that is out of range names none.
///
/// Given a permutation, this is its inverse.
pub(crate) fn invert_indices(
    cx: &mut Context,
    targets: impl Into<Expr>,
    slots: usize,
) -> Result<Tensor> {
    let targets = cx.map(targets)?;
    let unnamed = Tensor::full(&[slots], DataType::Int32, -1)?;
    let count = targets.shape().elements();
    if count == 0 || slots == 0 {
        return Ok(unnamed);
    }
    if cx.belongs_on_host(&targets) && slots <= cx.host_limit {
        let mut positions = vec![-1; slots];
        for (target, position) in cx.scalars(&targets)?.zip(0_i32..) {
            let slot = usize::try_from(target.to_i64()).ok();
            if let Some(last) = slot.and_then(|slot| positions.get_mut(slot)) {
                *last = position;
            }
        }
        return Tensor::from_slice([slots], &positions);
    }
    let [positions] = cx
        .dispatch(&INVERT)
        .uniform("slots", slots)
        .input("targets", targets)
        .streamed()
        .update("positions", unnamed)
        .atomic()
        .threads(count)
        .run()?;
    Ok(positions)
}

/// The `int32` positions at which the vector `mask` holds. Unless their `total` is given, it is read
/// back from the GPU.
pub(crate) fn positions_where(
    cx: &mut Context,
    mask: &Tensor,
    total: Option<usize>,
) -> Result<Tensor> {
    let Some(last) = mask.shape().elements().checked_sub(1) else {
        return Tensor::empty([0].into(), DataType::Int32);
    };
    let counts = scan(cx, mask.expr().cast(DataType::Int32), 0, |a, b| a + b)?;
    let total = match total {
        Some(total) => total,
        None => {
            // A readback takes a whole buffer, so the total gets its own.
            let total = cx.copy(&counts.pick(0, last)?)?;
            cx.value::<i64>(&total)? as usize
        }
    };
    let positions = invert_indices(cx, mask.expr().select(counts.expr() - 1, -1), total)?;
    Ok(positions.varying_as(&Shape::from([total]).varying_at(0)))
}
