//! The copies that ONNX Runtime leaves in a model that it has optimized for a GPU.

use crate::record::Value;
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 1, note = "ONNX Runtime's own")]
fn memcpy_from_host(_: &mut Context, x: Value) -> Result<Value> {
    Ok(x)
}

#[kernel(domain = "ai.onnx", since = 1, note = "ONNX Runtime's own")]
fn memcpy_to_host(_: &mut Context, x: Value) -> Result<Value> {
    Ok(x)
}
