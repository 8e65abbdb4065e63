//! The operators of `ai.onnx.ml` that prepare features.

use rustc_hash::FxHashMap;

use crate::host::Scalar;
use crate::ops::tensor::gather::gather;
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers])]
fn binarizer(cx: &mut Context, x: Tensor, #[attr(default = 0.0)] threshold: f32) -> Result<Tensor> {
    let threshold = if x.dtype().is_integer() { threshold.floor() } else { threshold };
    cx.map(x.expr().gt(threshold).cast(x.dtype()))
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers])]
fn scaler(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = &[0.0])] offset: &[f32],
    #[attr(default = &[1.0])] scale: &[f32],
) -> Result<Tensor> {
    let per_feature =
        |list: &[f32]| Tensor::from_slice([list.len()], list)?.broadcast_to(x.shape());
    cx.map((x.expr().cast(DataType::Float32) - per_feature(offset)?) * per_feature(scale)?)
}

#[kernel(domain = "ai.onnx.ml", since = 1)]
fn array_feature_extractor(cx: &mut Context, x: Tensor, indices: Tensor) -> Result<Tensor> {
    let rows = if x.rank() == 1 { x.padded_rank(1, 0) } else { x };
    let indices = cx.reshape(&indices, [indices.shape().elements()])?;
    gather(cx, rows, indices, -1)
}

/// Maps strings to their places in a list, or those places to the strings.
#[kernel(
    domain = "ai.onnx.ml",
    op = "LabelEncoder",
    since = 1,
    types = [string, i64],
    note = "on the host"
)]
fn label_encoder_1(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = &[])] classes_strings: &[String],
    #[attr(default = -1)] default_int64: i64,
    #[attr(default = "_Unused")] default_string: &str,
) -> Result<Tensor> {
    let shape = [classes_strings.len()];
    let classes = cx.host_tensor(shape, DataType::String, classes_strings.iter().cloned())?;
    let places = cx.host_tensor(shape, DataType::Int64, 0..classes_strings.len())?;
    match x.dtype() {
        DataType::String => look_up(cx, &x, &classes, &places, default_int64.into()),
        _ => look_up(cx, &x, &places, &classes, default_string.into()),
    }
}

#[kernel(domain = "ai.onnx.ml", since = 2, note = "on the host")]
fn label_encoder(
    cx: &mut Context,
    x: Tensor,
    #[attr] keys_tensor: Option<&Tensor>,
    #[attr] keys_floats: Option<&[f32]>,
    #[attr] keys_int64s: Option<&[i64]>,
    #[attr] keys_strings: Option<&[String]>,
    #[attr] values_tensor: Option<&Tensor>,
    #[attr] values_floats: Option<&[f32]>,
    #[attr] values_int64s: Option<&[i64]>,
    #[attr] values_strings: Option<&[String]>,
    #[attr] default_tensor: Option<&Tensor>,
    #[attr(default = -0.0)] default_float: f32,
    #[attr(default = -1)] default_int64: i64,
    #[attr(default = "_Unused")] default_string: &str,
) -> Result<Tensor> {
    let keys = either(cx, "keys", keys_tensor, keys_floats, keys_int64s, keys_strings)?;
    let values = either(cx, "values", values_tensor, values_floats, values_int64s, values_strings)?;
    let fits = keys.dtype() == x.dtype() && keys.shape() == values.shape();
    ensure!(fits, "cannot map {x:?} by the keys {keys:?} and the values {values:?}");
    let default: Scalar = match default_tensor {
        Some(default) => cx.value(default)?,
        None if values.dtype().is_float() => default_float.into(),
        None if values.dtype().is_integer() => default_int64.into(),
        None => default_string.into(),
    };
    look_up(cx, &x, &keys, &values, default)
}

fn look_up(
    cx: &mut Context,
    x: &Tensor,
    keys: &Tensor,
    values: &Tensor,
    default: Scalar,
) -> Result<Tensor> {
    // As text, NaN equals itself. Adding 0 makes -0 equal 0.
    let text = |key: Scalar| match key {
        Scalar::Float(number) => (number + 0.0).to_string(),
        other => other.to_string(),
    };
    let table: FxHashMap<_, _> = cx.scalars(keys)?.map(text).zip(cx.scalars(values)?).collect();
    let x = cx.read(x)?;
    let labels = cx.scalars(&x)?.map(|key| table.get(&text(key)).unwrap_or(&default).clone());
    cx.host_tensor(x.shape(), values.dtype(), labels)
}

/// The list that one of four attributes gives.
fn either(
    cx: &mut Context,
    name: &str,
    tensor: Option<&Tensor>,
    floats: Option<&[f32]>,
    integers: Option<&[i64]>,
    strings: Option<&[String]>,
) -> Result<Tensor> {
    match (tensor, floats, integers, strings) {
        (Some(tensor), ..) => Ok(tensor.clone()),
        (_, Some(floats), ..) => Tensor::from_slice([floats.len()], floats),
        (_, _, Some(integers), _) => Tensor::from_slice([integers.len()], integers),
        (.., Some(strings)) => {
            cx.host_tensor([strings.len()], DataType::String, strings.iter().cloned())
        }
        _ => bail!(InvalidModel, "no attribute gives the {name}"),
    }
}
