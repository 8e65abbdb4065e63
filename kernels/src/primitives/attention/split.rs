//! Attention for few queries, which finds its parallelism along the keys.

use super::operands::Operands;
use crate::ir::{Template, builtin};
use crate::record::prelude::*;
use crate::types::bucket;

static ATTENTION_SPLIT: Template = builtin!("attention", "attention_split");
static ATTENTION_JOIN: Template = builtin!("attention", "attention_join");

/// The keys of one workgroup.
const PART: usize = 256;
/// Each query reads the keys and the values on its own.
const MAX_QUERIES: usize = 4;
/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_KEYS: usize = 1 << 23;

pub(super) fn suits(operands: &Operands) -> bool {
    bucket(operands.queries) <= MAX_QUERIES && operands.keys <= MAX_KEYS
}

/// The result has the shape [`Operands::result_shape`].
pub(super) fn attend(cx: &mut Context, operands: &Operands) -> Result<Tensor> {
    let (shape, dtype, size) = (operands.result_shape(), operands.dtype(), operands.value_size);
    let (rows, parts) = (shape.elements() / size, operands.keys.div_ceil(PART));
    let dispatch = (operands.declare(cx.dispatch(&ATTENTION_SPLIT), false)?)
        .constant("is_split", parts > 1)
        .constant("key_quads", operands.quads()[0])
        .constant("value_quads", bucket(operands.quads()[1]))
        .uniform("parts", parts)
        .workgroups(rows.saturating_mul(parts));
    if parts == 1 {
        let [y] = dispatch.output("y", shape, dtype).quads(true).run()?;
        return Ok(y);
    }
    let [partial] =
        dispatch.output("y", [rows, parts, size + 4], DataType::Float32).quads(true).run()?;
    let [y] = (cx.dispatch(&ATTENTION_JOIN))
        .constant("zeroes_nan", operands.zeroes_nan)
        .uniform("size", size)
        .uniform("parts", parts)
        .input("x", partial)
        .quads(true)
        .output("y", shape, dtype)
        .quads(true)
        .threads(rows * size / 4)
        .run()?;
    Ok(y)
}
