//! Gives a file's elements the type that the model takes, where that is harmless.

use anyhow::{Result, bail};
use opweave::{DataType, Value, ValueInfo};

use crate::numbers::numbers;
use crate::terminal;

/// Converts with a notice. Any other mismatch is left for the session to refuse.
pub fn convert(value: Value, input: &ValueInfo) -> Result<Value> {
    let (Some(tensor), Some(to)) = (value.as_tensor(), input.dtype()) else {
        return Ok(value);
    };
    let from = tensor.dtype();
    if from == to || !is_convertible(from, to) {
        return Ok(value);
    }

    let converted = tensor.cast(to)?;
    if from.is_integer() || to.is_integer() {
        let mut pairs = numbers(tensor)?.zip(numbers(&converted)?);
        if let Some((original, _)) = pairs.find(|(before, after)| before != after) {
            bail!("the model takes {to}, and converting from {from} would change {original}");
        }
    }
    terminal::notice(format_args!("converted input {:?} from {from} to {to}", input.name()));
    Ok(converted.into())
}

/// Integers for floats, or the reverse, usually mean the wrong file, such as pixels that were never
/// scaled. But float64 and int32 are what programs save when nobody chose a type.
fn is_convertible(from: DataType, to: DataType) -> bool {
    match from {
        DataType::Float64 | DataType::Int32 => to.is_float() || to.is_integer(),
        _ => (from.is_float() && to.is_float()) || (from.is_integer() && to.is_integer()),
    }
}
