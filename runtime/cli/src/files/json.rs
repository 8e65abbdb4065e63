//! Maps in JSON: an object, or for a sequence of maps an array of objects.

use anyhow::{Context, Result, bail, ensure};
use opweave::{DataType, Map, Maps, Tensor, Value, ValueType};
use serde_json::Value as Json;

/// The values are `float64`, `int64` or strings, whichever is the kind of the declared ones.
pub fn read(bytes: &[u8], declared: &ValueType) -> Result<Value> {
    let (item, is_sequence) = match declared {
        ValueType::Optional(content) => return read(bytes, content),
        ValueType::Sequence(item) => (&**item, true),
        _ => (declared, false),
    };
    let ValueType::Map { key, value } = item else {
        bail!("a JSON file gives a map, but the model takes {declared}")
    };
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let rows = match serde_json::from_slice(bytes).context("this is not JSON in UTF-8")? {
        Json::Array(rows) if is_sequence => rows,
        other => vec![other],
    };
    let object = |row| Json::as_object(row).context("a map must be a JSON object");
    let rows: Vec<_> = rows.iter().map(object).collect::<Result<_>>()?;
    let names: Vec<String> = rows.iter().take(1).flat_map(|row| row.keys().cloned()).collect();
    let mut items = Vec::new();
    for row in &rows {
        let fits = row.len() == names.len() && names.iter().all(|name| row.contains_key(name));
        ensure!(fits, "the maps of a sequence must all have the same keys");
        items.extend(names.iter().map(|name| &row[name]));
    }

    let count = names.len();
    let keys = match key {
        DataType::String => Tensor::from_strings([count], names)?,
        _ => {
            let number = |name: &String| {
                name.parse().with_context(|| format!("the key {name:?} is no integer"))
            };
            Tensor::from_vec([count], names.iter().map(number).collect::<Result<Vec<i64>>>()?)?
        }
    };
    Ok(match is_sequence {
        true => Maps::new(keys, tensor(&[rows.len(), count], &items, value)?)?.into(),
        false => Map::new(keys, tensor(&[count], &items, value)?)?.into(),
    })
}

fn tensor(shape: &[usize], items: &[&Json], declared: &ValueType) -> Result<Tensor> {
    fn all<T>(items: &[&Json], kind: &str, get: fn(&Json) -> Option<T>) -> Result<Vec<T>> {
        items.iter().map(|item| get(item).with_context(|| format!("{item} is no {kind}"))).collect()
    }
    let tensor = match declared {
        ValueType::Tensor { dtype: DataType::String, .. } => {
            Tensor::from_strings(shape, all(items, "string", |item| item.as_str().map(Into::into))?)
        }
        ValueType::Tensor { dtype, .. } if dtype.is_integer() => {
            Tensor::from_vec(shape, all(items, "integer", Json::as_i64)?)
        }
        _ => Tensor::from_vec(shape, all(items, "number", Json::as_f64)?),
    };
    Ok(tensor?)
}
