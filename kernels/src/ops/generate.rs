//! Operators that make a tensor from attributes or from a shape.

use crate::prelude::*;

#[kernel(domain = "ai.onnx", since = 1)]
fn constant(
    _: &mut Context,
    #[attr] value: Option<&Tensor>,
    #[attr] sparse_value: Option<&Tensor>,
    #[attr] value_float: Option<f32>,
    #[attr] value_floats: Option<&[f32]>,
    #[attr] value_int: Option<i64>,
    #[attr] value_ints: Option<&[i64]>,
    #[attr] value_string: Option<&str>,
    #[attr] value_strings: Option<&[String]>,
) -> Result<Tensor> {
    let strings = |texts: &[String]| {
        Tensor::from_scalars([texts.len()], DataType::String, texts.iter().cloned())
    };
    (value.or(sparse_value).cloned().map(Ok))
        .or_else(|| value_float.map(|value| Tensor::from_slice([], &[value])))
        .or_else(|| value_floats.map(|values| Tensor::from_slice([values.len()], values)))
        .or_else(|| value_int.map(|value| Tensor::from_slice([], &[value])))
        .or_else(|| value_ints.map(|values| Tensor::from_slice([values.len()], values)))
        .or_else(|| value_string.map(|text| Tensor::from_scalars([], DataType::String, [text])))
        .or_else(|| value_strings.map(strings))
        .unwrap_or_else(|| bail!(InvalidModel, "no attribute gives the value"))
}

#[kernel(domain = "ai.onnx", since = 9)]
fn constant_of_shape(
    cx: &mut Context,
    shape: Host<Shape>,
    #[attr] value: Option<&Tensor>,
) -> Result<Tensor> {
    match value {
        Some(value) => cx.reshape(value, [])?.broadcast_to(&shape),
        None => Tensor::full(&shape, DataType::Float32, 0),
    }
}
