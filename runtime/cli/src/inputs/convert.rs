//! Gives a file's elements the type that the model takes, where that is harmless.

use anyhow::{Result, bail};
use opweave::{DataType, Map, Maps, Tensor, Value, ValueType};

use crate::numbers::{Number, numbers};

/// Tells the type that it has converted from. Any other mismatch is left for the session to refuse.
pub fn convert(value: &mut Value, declared: &ValueType) -> Result<Option<DataType>> {
    let Some(to) = element_type(declared) else { return Ok(None) };
    let mut converted_from = None;
    let mut converted = |tensor: &Tensor| {
        if tensor.dtype() == to || !is_convertible(tensor.dtype(), to) {
            return Ok(tensor.clone());
        }
        converted_from = Some(tensor.dtype());
        cast_harmlessly(tensor, to)
    };
    match value {
        Value::Tensor(tensor) => *tensor = converted(tensor)?,
        Value::Sequence(tensors) => {
            *tensors = tensors.iter().map(converted).collect::<Result<_>>()?
        }
        Value::Map(map) => *map = Map::new(map.keys().clone(), converted(map.values())?)?,
        Value::Maps(maps) => *maps = Maps::new(maps.keys().clone(), converted(maps.values())?)?,
        _ => {}
    }
    Ok(converted_from)
}

fn element_type(value_type: &ValueType) -> Option<DataType> {
    match value_type {
        ValueType::Tensor { dtype, .. } => Some(*dtype),
        ValueType::Optional(inner) | ValueType::Sequence(inner) => element_type(inner),
        ValueType::Map { value, .. } => element_type(value),
        _ => None,
    }
}

/// A float may be rounded to another float. No other change is harmless.
pub fn cast_harmlessly(tensor: &Tensor, to: DataType) -> Result<Tensor> {
    let converted = tensor.cast(to)?;
    // A type without infinity and NaN gives its largest value for whatever lies beyond.
    let ceiling = Tensor::from_slice([], &[f64::INFINITY])?.cast(to)?.cast(DataType::Float64)?;
    let ceiling = ceiling.as_slice::<f64>()?[0];
    let is_harmless = |before: Number, after: Number| match (before, after) {
        (Number::Float(before, _), Number::Float(after, _)) if before.is_nan() => after.is_nan(),
        (Number::Float(before, _), Number::Float(after, _)) if before.is_finite() => {
            let is_outside = !after.is_finite() || before.abs() > ceiling;
            let loses_sign = before < 0.0 && after > 0.0;
            !is_outside && !loses_sign
        }
        _ => before == after,
    };
    let mut pairs = numbers(tensor)?.zip(numbers(&converted)?);
    if let Some((before, after)) = pairs.find(|&(before, after)| !is_harmless(before, after)) {
        let from = tensor.dtype();
        bail!("the model takes {to}, and converting from {from} would change {before} to {after}");
    }
    Ok(converted)
}

/// Integers for floats, or the reverse, usually mean the wrong file, such as pixels that were never
/// scaled. But float64 and int32 are what programs save when nobody chose a type.
fn is_convertible(from: DataType, to: DataType) -> bool {
    match from {
        DataType::Float64 | DataType::Int32 => to.is_float() || to.is_integer(),
        _ => (from.is_float() && to.is_float()) || (from.is_integer() && to.is_integer()),
    }
}
