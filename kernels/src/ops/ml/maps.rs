//! Operators that make maps, or take them.

use opweave_macros::Named;

use super::features::look_up;
use super::scores::{Classes, samples, vector};
use crate::host::{HostData, Scalar};
use crate::record::prelude::*;
use crate::record::{Keyed, Keying, NodeAttributes, Prepare, Prepared, Value};

/// The type that CastMap gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum MapCast {
    /// `float32`
    ToFloat = 0,
    /// `string`
    ToString = 1,
    /// `int64`
    #[named(rename = "TO_INT64")]
    ToInt64 = 2,
}

/// Where CastMap puts the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum MapForm {
    /// Side by side, in the order of their keys.
    Dense = 0,
    /// Each at the position that its key is.
    Sparse = 1,
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [f32])]
fn zip_map(cx: &mut Context, x: Tensor, #[attr] keys: Prepared<SortedKeys>) -> Result<Value> {
    let (mut values, count) = (samples(&x)?, keys.stated);
    ensure!(values.shape()[1] == count, "{count} keys do not fit the rows of {x:?}");
    if let Some(columns) = &keys.columns {
        values = cx.map(values.at(&[Expr::coordinate(values.shape(), 0), columns.expr()]))?;
    }
    Ok(Keyed::new(Keying::Maps, keys.sorted.clone(), values).into())
}

/// A map's keys ascend, as in ONNX Runtime. Of equal ones, the last counts.
struct SortedKeys {
    sorted: Tensor,
    /// The column of each, unless that is its own position.
    columns: Option<Tensor>,
    stated: usize,
}

impl Prepare for SortedKeys {
    const ATTRIBUTES: &[&str] = &["classlabels_int64s", "classlabels_strings"];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let Classes(keys) = Classes::new(attributes, "classlabels_int64s")?;
        let stated: Vec<_> = keys.unmetered_scalars()?.collect();
        let columns = ascending(&stated);
        let sorted = columns.iter().map(|&column| &stated[column]);
        let sorted = match keys.dtype() {
            DataType::String => {
                let strings = HostData::from_strings(sorted.map(Scalar::to_string).collect());
                Tensor::on_host([columns.len()].into(), strings)?
            }
            _ => vector(&sorted.map(Scalar::to_i64).collect::<Vec<_>>())?,
        };
        let is_moved = !columns.iter().copied().eq(0..stated.len());
        let columns: Vec<_> = columns.iter().map(|&column| column as i32).collect();
        Ok(Self {
            sorted,
            columns: is_moved.then(|| vector(&columns)).transpose()?,
            stated: stated.len(),
        })
    }
}

/// The position of the last of each key, from the least key to the greatest.
fn ascending(keys: &[Scalar]) -> Vec<usize> {
    let mut order: Vec<_> = (0..keys.len()).collect();
    order.sort_unstable_by(|&a, &b| {
        keys[a].partial_cmp(&keys[b]).unwrap_or(a.cmp(&b)).then(b.cmp(&a))
    });
    order.dedup_by_key(|position| &keys[*position]);
    order
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [string, i64], note = "on the host")]
fn dict_vectorizer(
    cx: &mut Context,
    x: Value,
    #[attr] string_vocabulary: Option<&[String]>,
    #[attr] int64_vocabulary: Option<&[i64]>,
) -> Result<Tensor> {
    let [keys, values] = entries(cx, &x)?;
    let vocabulary = match (keys.dtype(), string_vocabulary, int64_vocabulary) {
        (DataType::String, Some(words), _) => {
            cx.host_tensor([1, words.len()], DataType::String, words.iter().cloned())?
        }
        (DataType::Int64, _, Some(numbers)) => Tensor::from_slice([1, numbers.len()], numbers)?,
        (dtype, ..) => bail!(InvalidModel, "there is no vocabulary for keys of {dtype}"),
    };
    look_up(cx, &vocabulary, &keys, &values, Scalar::from_bits(0, values.dtype()))
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [i64], note = "on the host")]
fn cast_map(
    cx: &mut Context,
    x: Value,
    #[attr(default = MapCast::ToFloat)] cast_to: MapCast,
    #[attr(default = MapForm::Dense)] map_form: MapForm,
    #[attr(default = 1)] max_map: usize,
) -> Result<Tensor> {
    let [keys, values] = entries(cx, &x)?;
    let dtype = match cast_to {
        MapCast::ToFloat => DataType::Float32,
        MapCast::ToString => DataType::String,
        MapCast::ToInt64 => DataType::Int64,
    };
    // ONNX Runtime prints six decimals.
    let cast = |value: Scalar| match value {
        Scalar::Float(number) if dtype == DataType::String => Ok(format!("{number:.6}").into()),
        other => other.cast(dtype),
    };
    let values = cx.scalars(&values)?.map(cast).collect::<Result<Vec<_>>>()?;
    let numbers: Vec<_> = cx.scalars(&keys)?.collect();
    if map_form == MapForm::Dense {
        let order = ascending(&numbers);
        return cx.host_tensor([1, order.len()], dtype, order.iter().map(|&at| values[at].clone()));
    }
    if let Some(key) = numbers.iter().find(|key| key.to_i64() < 0) {
        bail!("the key {key} is no position");
    }
    let values = cx.host_tensor(keys.shape(), dtype, values)?;
    // ONNX Runtime's spelling of zero.
    let gap = if dtype == DataType::String { "0.f".into() } else { Scalar::Signed(0) };
    look_up(cx, &Tensor::indices([1, max_map])?, &keys, &values, gap)
}

/// The known keys and values of a map.
fn entries(cx: &mut Context, map: &Value) -> Result<[Tensor; 2]> {
    let Value::Keyed(Keyed { keying: Keying::Map, parts }) = map else { bail!("expected a map") };
    Ok([cx.read(&parts[0])?, cx.read(&parts[1])?])
}
