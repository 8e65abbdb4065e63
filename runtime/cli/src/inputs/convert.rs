//! Gives a file's elements the type that the model takes, where that is harmless.

use anyhow::{Result, bail};
use opweave::{DataType, Map, Maps, Tensor, Value, ValueInfo, ValueType};

use crate::numbers::{Number, numbers};
use crate::terminal;

/// Converts with a notice. Any other mismatch is left for the session to refuse.
pub fn convert(mut value: Value, input: &ValueInfo) -> Result<Value> {
    let (tensors, to) = match (&mut value, element_type(input.value_type())) {
        (Value::Tensor(tensor), Some(to)) => (std::slice::from_mut(tensor), to),
        (Value::Sequence(tensors), Some(to)) => (&mut tensors[..], to),
        (Value::Map(map), Some(to)) => {
            return Ok(Map::new(map.keys().clone(), map_values(map.values(), to)?)?.into());
        }
        (Value::Maps(maps), Some(to)) => {
            return Ok(Maps::new(maps.keys().clone(), map_values(maps.values(), to)?)?.into());
        }
        _ => return Ok(value),
    };
    let mut converted_from = None;
    for tensor in tensors {
        if tensor.dtype() != to && is_convertible(tensor.dtype(), to) {
            converted_from = Some(tensor.dtype());
            *tensor = cast_harmlessly(tensor, to)?;
        }
    }
    if let Some(from) = converted_from {
        terminal::notice(format_args!("converted input {:?} from {from} to {to}", input.name()));
    }
    Ok(value)
}

/// JSON's numbers have no type, so this needs no notice.
fn map_values(values: &Tensor, to: DataType) -> Result<Tensor> {
    let converts = values.dtype() != to && is_convertible(values.dtype(), to);
    if converts { cast_harmlessly(values, to) } else { Ok(values.clone()) }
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
fn cast_harmlessly(tensor: &Tensor, to: DataType) -> Result<Tensor> {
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
