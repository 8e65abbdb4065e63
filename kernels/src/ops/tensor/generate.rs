//! Operators that make a tensor from attributes, a shape or a rule.

use crate::host::Scalar;
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 1)]
fn constant(
    cx: &mut Context,
    #[attr] value: Option<&Tensor>,
    #[attr] sparse_value: Option<&Tensor>,
    #[attr] value_float: Option<f32>,
    #[attr] value_floats: Option<&[f32]>,
    #[attr] value_int: Option<i64>,
    #[attr] value_ints: Option<&[i64]>,
    #[attr] value_string: Option<&str>,
    #[attr] value_strings: Option<&[String]>,
) -> Result<Tensor> {
    (value.or(sparse_value).cloned().map(Ok))
        .or_else(|| value_float.map(|value| Tensor::from_slice([], &[value])))
        .or_else(|| value_floats.map(|values| Tensor::from_slice([values.len()], values)))
        .or_else(|| value_int.map(|value| Tensor::from_slice([], &[value])))
        .or_else(|| value_ints.map(|values| Tensor::from_slice([values.len()], values)))
        .or_else(|| value_string.map(|text| cx.host_tensor([], DataType::String, [text])))
        .or_else(|| {
            let texts = value_strings?;
            Some(cx.host_tensor([texts.len()], DataType::String, texts.iter().cloned()))
        })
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

#[kernel(domain = "ai.onnx", since = 11, types = [floats, i16, i32, i64])]
pub(crate) fn range(
    cx: &mut Context,
    start: Tensor,
    limit: Host<Scalar>,
    delta: Host<Scalar>,
    #[attr] _stash_type: Option<i64>,
) -> Result<Tensor> {
    let dtype = start.dtype();
    let (start, limit, delta) = (cx.value::<Scalar>(&start)?, limit.0, delta.0);
    let count = if dtype.is_float() {
        ((limit.to_f64() - start.to_f64()) / delta.to_f64()).ceil().max(0.0) as usize
    } else {
        let [start, limit, delta] = [&start, &limit, &delta].map(|n| i128::from(n.to_i64()));
        let count = (limit - start + delta - delta.signum()).checked_div(delta).unwrap_or(0);
        usize::try_from(count.max(0)).unwrap_or(usize::MAX)
    };
    ensure!(delta.to_bool(), "the range from {start} to {limit} has a step of 0");
    let shape = Shape::from([count]);
    // A length from data is another in most runs.
    let shape = if cx.has_read_data { shape.varying_at(0) } else { shape };
    let steps = Tensor::indices(shape)?.expr().cast(dtype.widened());
    let [start, delta] = [start, delta].map(|number| Expr::literal(number, dtype.widened()));
    cx.map((steps * delta + start).cast(dtype))
}

#[kernel(domain = "ai.onnx", since = 9)]
fn eye_like(
    cx: &mut Context,
    input: Tensor,
    #[attr] dtype: Option<DataType>,
    #[attr(default = 0)] k: i64,
) -> Result<Tensor> {
    ensure!(input.rank() == 2, "the input has shape {}, and is no matrix", input.shape());
    cx.map(diagonal(input.shape()).eq(within_int32(k)).cast(dtype.unwrap_or(input.dtype())))
}

#[kernel(domain = "ai.onnx", since = 14)]
pub(crate) fn trilu(
    cx: &mut Context,
    input: Tensor,
    k: Option<Host<i64>>,
    #[attr(default = true)] upper: bool,
) -> Result<Tensor> {
    ensure!(input.rank() >= 2, "the input has shape {}, and holds no matrix", input.shape());
    let (diagonal, k) = (diagonal(input.shape()), within_int32(k.map_or(0, |k| *k)));
    let is_kept = if upper { diagonal.ge(k) } else { diagonal.le(k) };
    cx.map(is_kept.select(&input, Tensor::zero(input.dtype())?))
}

#[kernel(domain = "ai.onnx", since = 9, types = [numbers])]
fn one_hot(
    cx: &mut Context,
    indices: Tensor,
    depth: Host<i64>,
    values: Tensor,
    #[attr(default = -1)] axis: i64,
) -> Result<Tensor> {
    let Ok(depth) = usize::try_from(*depth) else { bail!("the depth is {}", *depth) };
    let indices = indices.unsqueeze(&[axis])?;
    let axis = indices.shape().axis(axis)?;
    let index = indices.expr().observed().cast(DataType::Int64);
    let values = cx.reshape(&values, [2])?;
    let class = Expr::coordinate(&indices.shape().with(axis, depth), axis).cast(DataType::Int64);
    let is_hot = class.eq(index.lt(0).select(&index + depth, &index));
    cx.map(is_hot.select(values.pick(0, 1)?, values.pick(0, 0)?))
}

/// How far each element of a stack of matrices lies above the main diagonal.
fn diagonal(shape: &Shape) -> Expr {
    Expr::coordinate(shape, shape.rank() - 1) - Expr::coordinate(shape, shape.rank() - 2)
}

fn within_int32(number: i64) -> i64 {
    number.clamp(i32::MIN.into(), i32::MAX.into())
}
