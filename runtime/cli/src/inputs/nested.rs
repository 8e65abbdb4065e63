//! Values from JSON: nested arrays, maps, and records with a field for each input.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use opweave::{DataType, Tensor, Value, ValueType};
use serde_json::Value as Json;

use super::declared::present;
use super::elements::Elements;
use super::maps::{self, MapType};
use super::reading::Reading;
use crate::words::{count, excerpt};

/// Reads a value of the declared type.
pub fn read(json: &Json, declared: &ValueType) -> Result<Reading> {
    let value = match (declared, json) {
        (ValueType::Optional(_), Json::Null) => Value::None,
        (ValueType::Optional(content), _) => return read(json, content),
        (ValueType::Tensor { dtype, .. }, _) => {
            let (tensor, missing) = tensor(json, *dtype)?;
            if missing > 0 {
                let step = format!("took {} as NaN", count(missing, "missing value"));
                return Ok(Reading::converted(tensor, "JSON".into(), vec![step]));
            }
            tensor.into()
        }
        _ if let Some(map_type) = map_type(declared) => maps::one(json, map_type)?,
        (ValueType::Sequence(item), _) if let Some(map_type) = map_type(item) => {
            maps::sequence(json, map_type)?
        }
        (ValueType::Sequence(item), Json::Array(items))
            if let ValueType::Tensor { dtype, .. } = **item =>
        {
            let tensors = items.iter().map(|item| Ok(tensor(item, dtype)?.0));
            Value::Sequence(tensors.collect::<Result<_>>()?)
        }
        _ => {
            bail!("the model takes {declared}, which {} does not give", excerpt(&json.to_string()))
        }
    };
    Ok(Reading::plain(value))
}

/// Whether JSON's objects are values of this type, and not names of inputs.
pub fn takes_objects(declared: &ValueType) -> bool {
    match present(declared) {
        ValueType::Sequence(item) => takes_objects(item),
        other => map_type(other).is_some(),
    }
}

/// The keys of an object, or of the first in an array of objects.
pub fn keys(json: &Json) -> Option<Vec<&str>> {
    let object = json.get(0).unwrap_or(json).as_object()?;
    Some(object.keys().map(String::as_str).collect())
}

/// The value of one of those keys. Of an array of objects, it is an array with an item from each.
pub fn field<'a>(json: &'a Json, key: &str) -> Result<Cow<'a, Json>> {
    let Json::Array(records) = json else { return Ok(Cow::Borrowed(&json[key])) };
    let item = |(number, record): (usize, &Json)| {
        record.get(key).cloned().with_context(|| format!("record {number} lacks it"))
    };
    Ok(Cow::Owned((1..).zip(records).map(item).collect::<Result<_>>()?))
}

fn map_type(declared: &ValueType) -> Option<MapType> {
    match declared {
        ValueType::Map { key, value } if let ValueType::Tensor { dtype, .. } = **value => {
            Some(MapType { key: *key, value: dtype })
        }
        _ => None,
    }
}

/// Also tells how many elements were missing.
fn tensor(json: &Json, dtype: DataType) -> Result<(Tensor, usize)> {
    let firsts = std::iter::successors(json.as_array(), |items| items.first()?.as_array());
    let shape: Vec<_> = firsts.map(Vec::len).collect();
    let mut elements = Elements::new(dtype)?;
    collect(json, &shape, &mut elements)?;
    let missing = elements.missing();
    Ok((elements.finish(&shape)?, missing))
}

fn collect(json: &Json, shape: &[usize], elements: &mut Elements) -> Result<()> {
    let [length, inner @ ..] = shape else { return elements.push_json(json) };
    let items = json.as_array().map_or(&[][..], Vec::as_slice);
    ensure!(
        json.is_array() && items.len() == *length,
        "the arrays differ in length: the first has {}, unlike {}",
        count(*length, "item"),
        excerpt(&json.to_string()),
    );
    items.iter().try_for_each(|item| collect(item, inner, elements))
}
