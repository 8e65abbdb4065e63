//! What the runtime puts around a node that is to compute in `float32`.

use std::sync::Arc;

use crate::record::Value;
use crate::record::prelude::*;

#[kernel(domain = "opweave", since = 1, note = "a narrow float as float32; anything else as it is")]
fn widen(cx: &mut Context, x: Value) -> Result<Value> {
    convert(cx, x, |dtype| if is_half(dtype) { DataType::Float32 } else { dtype })
}

#[kernel(domain = "opweave", since = 1, note = "undoes Widen; reads only the type of the original")]
fn narrow_like(cx: &mut Context, x: Value, original: Value) -> Result<Value> {
    let original = original.tensors().first().map(Tensor::dtype);
    convert(cx, x, |dtype| original.filter(|&original| is_half(original)).unwrap_or(dtype))
}

/// Narrower floats are codes of a quantization, which their operators take as they are.
fn is_half(dtype: DataType) -> bool {
    matches!(dtype, DataType::Float16 | DataType::Bfloat16)
}

fn convert(cx: &mut Context, x: Value, target: impl Fn(DataType) -> DataType) -> Result<Value> {
    let mut cast = |x: &Tensor| match target(x.dtype()) {
        dtype if dtype == x.dtype() => Ok(x.clone()),
        dtype => cx.map(x.expr().cast(dtype)),
    };
    Ok(match &x {
        Value::Tensor(tensor) => cast(tensor)?.into(),
        Value::Sequence(all) => Arc::new(all.iter().map(cast).collect::<Result<Vec<_>>>()?).into(),
        Value::Keyed(_) | Value::None => x,
    })
}
