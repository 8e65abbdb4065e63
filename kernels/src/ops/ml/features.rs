//! The operators of `ai.onnx.ml` that prepare features.

use opweave_macros::Named;
use rustc_hash::FxHashMap;

use super::scores::samples;
use crate::host::Scalar;
use crate::ops::tensor::gather::gather;
use crate::primitives::concat;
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
    // `float64` is rounded only at the end, where a large offset has already cancelled.
    let dtype = if x.dtype() == DataType::Float64 { x.dtype() } else { DataType::Float32 };
    let per_feature = |list: &[f32]| {
        Tensor::from_slice([list.len()], list)?
            .broadcast_to(x.shape())
            .map(|it| it.expr().cast(dtype))
    };
    let scaled = (x.expr().cast(dtype) - per_feature(offset)?) * per_feature(scale)?;
    cx.map(scaled.cast(DataType::Float32))
}

/// What Normalizer divides a row by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum RowNorm {
    /// Its greatest element.
    Max = 0,
    /// The sum of its magnitudes.
    L1 = 1,
    /// Its length.
    L2 = 2,
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers])]
fn normalizer(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = RowNorm::Max)] norm: RowNorm,
) -> Result<Tensor> {
    let x = cx.map(x.expr().cast(DataType::Float32))?.expr();
    let size = match norm {
        RowNorm::Max => cx.max(x.is_nan().select(f32::MIN, &x), &[-1])?.expr(),
        RowNorm::L1 => cx.sum(x.abs(), &[-1])?.expr(),
        RowNorm::L2 => cx.sum(x.square(), &[-1])?.expr().sqrt(),
    };
    cx.map(size.eq(0).select(&x, &x / &size))
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers])]
fn imputer(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = &[])] imputed_value_floats: &[f32],
    #[attr(default = &[])] imputed_value_int64s: &[i64],
    #[attr(default = 0.0)] replaced_value_float: f32,
    #[attr(default = 0)] replaced_value_int64: i64,
) -> Result<Tensor> {
    let (floats, integers, values) = (imputed_value_floats, imputed_value_int64s, x.expr());
    let (is_missing, imputed) = if x.dtype().is_float() {
        let replaced = replaced_value_float;
        let is_missing = if replaced.is_nan() { values.is_nan() } else { values.eq(replaced) };
        (is_missing, Tensor::from_slice([floats.len()], floats)?)
    } else {
        let is_missing = values.cast(DataType::Int64).eq(replaced_value_int64);
        (is_missing, Tensor::from_slice([integers.len()], integers)?)
    };
    let count = imputed.shape()[0];
    let fits = count == 1 || x.shape().last() == Some(&count);
    ensure!(fits, "{count} imputed values of its type do not fit the features of {x:?}");
    cx.map(is_missing.select(imputed.broadcast_to(x.shape())?.expr().cast(x.dtype()), values))
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers, string])]
fn one_hot_encoder(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = &[])] cats_int64s: &[i64],
    #[attr(default = &[])] cats_strings: &[String],
    #[attr(default = true)] zeros: bool,
) -> Result<Tensor> {
    let (codes, categories) = if x.dtype() == DataType::String {
        let shape = [cats_strings.len()];
        let names = cx.host_tensor(shape, DataType::String, cats_strings.iter().cloned())?;
        let places = Tensor::indices(shape)?;
        (look_up(cx, &x, &names, &places, Scalar::Signed(-1))?, places)
    } else {
        let categories = Tensor::from_slice([cats_int64s.len()], cats_int64s)?;
        (cx.map(x.expr().cast(DataType::Int64))?, categories)
    };
    ensure!(categories.shape()[0] > 0, InvalidModel, "there are no categories for {x:?}");
    let mut hot = codes.padded_rank(0, 1).expr().eq(categories).cast(DataType::Float32);
    if !zeros {
        let is_known = cx.max(&hot, &[-1])?.expr().gt(0);
        hot = hot.require(is_known, "a value is in no category, and zeros is 0");
    }
    cx.map(hot)
}

/// Each input is cut, or filled with zeros, to its stated number of features.
#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers])]
fn feature_vectorizer(
    cx: &mut Context,
    inputs: &[Tensor],
    #[attr] inputdimensions: &[i64],
) -> Result<Tensor> {
    let fits = inputdimensions.len() == inputs.len() && inputdimensions.iter().all(|&it| it >= 0);
    ensure!(
        fits,
        InvalidModel,
        "inputdimensions {inputdimensions:?} do not fit {} inputs",
        inputs.len()
    );
    let mut parts = Vec::new();
    for (x, &width) in inputs.iter().zip(inputdimensions) {
        let x = match x.shape()[..] {
            [rows, ref rest @ ..] if rest.len() > 1 => {
                cx.reshape(x, [rows, rest.iter().product()])?
            }
            _ => samples(x)?,
        };
        let at = Expr::coordinates(&x.shape().with(1, width as usize).checked()?);
        parts.push(cx.map(at[1].lt(x.shape()[1]).select(x.at(&at).cast(DataType::Float32), 0))?);
    }
    concat(cx, &parts, 1)
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [string, i64], note = "on the host")]
fn category_mapper(
    cx: &mut Context,
    x: Tensor,
    #[attr] cats_int64s: &[i64],
    #[attr] cats_strings: &[String],
    #[attr(default = -1)] default_int64: i64,
    #[attr(default = "_Unused")] default_string: &str,
) -> Result<Tensor> {
    let (count, given) = (cats_strings.len(), cats_int64s.len());
    ensure!(count == given, InvalidModel, "{count} strings have {given} integers");
    let names = cx.host_tensor([count], DataType::String, cats_strings.iter().cloned())?;
    let numbers = Tensor::from_slice([count], cats_int64s)?;
    match x.dtype() {
        DataType::String => look_up(cx, &x, &names, &numbers, default_int64.into()),
        _ => look_up(cx, &x, &numbers, &names, default_string.into()),
    }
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

/// The value of the last key that equals each element of `x`. The keys and values must be known.
pub(super) fn look_up(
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
