//! Makes one answer of the runs of a model that takes a row at a time.

use anyhow::{Context, Result, bail, ensure};
use opweave::{DataType, Maps, Outputs, Tensor, Value};

use crate::files::npy;

/// The outputs as if all rows had been one batch. Those of a single run stay as they are.
pub fn join(runs: &[Outputs]) -> Result<Vec<(&str, Value)>> {
    let joined = |(name, first): (_, &Value)| {
        let value = match runs {
            [_] => first.clone(),
            _ => values(first, runs.iter().filter_map(|outputs| outputs.get(name)))
                .with_context(|| format!("cannot join the rows of output {name:?}"))?,
        };
        Ok((name, value))
    };
    runs.iter().take(1).flat_map(Outputs::iter).map(joined).collect()
}

fn values<'a>(first: &Value, all: impl Iterator<Item = &'a Value>) -> Result<Value> {
    let part = |value: &'a Value| match value {
        Value::Tensor(tensor) => Ok(tensor),
        Value::Maps(maps) => Ok(maps.values()),
        _ => bail!("it is no tensor"),
    };
    let tensor = tensors(&all.map(part).collect::<Result<Vec<_>>>()?)?;
    Ok(match first {
        Value::Maps(maps) => Maps::new(maps.keys().clone(), tensor)?.into(),
        _ => tensor.into(),
    })
}

/// Along a first axis of size 1, or else along a new one.
fn tensors(parts: &[&Tensor]) -> Result<Tensor> {
    let (dtype, own) = (parts[0].dtype(), parts[0].shape());
    ensure!(parts.iter().all(|part| part.shape() == own), "their shapes differ");
    let shape = [&[parts.len()], own.strip_prefix(&[1]).unwrap_or(own)].concat();
    if dtype == DataType::String {
        let strings: Vec<_> = parts.iter().map(|it| it.as_strings()).collect::<Result<_, _>>()?;
        return Ok(Tensor::from_strings(shape, strings.concat())?);
    }
    // Packed elements may end inside a byte.
    let whole = npy::stored_type(dtype);
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend_from_slice(part.cast(whole)?.as_bytes()?);
    }
    Ok(Tensor::from_bytes(whole, shape, bytes)?.cast(dtype)?)
}
