//! Maps in JSON: an object, or for a sequence of maps an array of objects.

use anyhow::{Context, Result, ensure};
use opweave::{DataType, Map, Maps, Tensor, Value};
use serde_json::Value as Json;

use super::elements::Elements;

/// The types of a map's keys and values.
#[derive(Clone, Copy)]
pub struct MapType {
    pub key: DataType,
    pub value: DataType,
}

pub fn one(json: &Json, map_type: MapType) -> Result<Value> {
    let (keys, values) = parts(std::slice::from_ref(json), map_type)?;
    let values = values.finish(keys.shape())?;
    Ok(Map::new(keys, values)?.into())
}

pub fn sequence(json: &Json, map_type: MapType) -> Result<Value> {
    let rows = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    let (keys, values) = parts(rows, map_type)?;
    let values = values.finish(&[rows.len(), keys.len()])?;
    Ok(Maps::new(keys, values)?.into())
}

fn parts(rows: &[Json], MapType { key, value }: MapType) -> Result<(Tensor, Elements)> {
    let object = |row| Json::as_object(row).context("a map must be a JSON object");
    let rows: Vec<_> = rows.iter().map(object).collect::<Result<_>>()?;
    let names: Vec<String> = rows.iter().take(1).flat_map(|row| row.keys().cloned()).collect();
    let mut values = Elements::new(value)?;
    for row in &rows {
        let fits = row.len() == names.len() && names.iter().all(|name| row.contains_key(name));
        ensure!(fits, "the maps of a sequence must all have the same keys");
        names.iter().try_for_each(|name| values.push_json(&row[name]))?;
    }

    let shape = [names.len()];
    let number =
        |name: &String| name.parse().with_context(|| format!("the key {name:?} is no integer"));
    let keys = match key {
        DataType::String => Tensor::from_strings(shape, names)?,
        _ => Tensor::from_vec(shape, names.iter().map(number).collect::<Result<Vec<i64>>>()?)?,
    };
    Ok((keys, values))
}
