//! The functions that make sequences and maps, and take them apart. Both copy.

use std::ffi::c_int;

use ort_sys::ONNXType;

use super::any::{Value, Values};
use super::maps;
use super::tensor::Tensor;
use crate::boundary::{Result, invalid, require};
use crate::memory::Allocator;

const MAP: c_int = ONNXType::ONNX_TYPE_MAP as c_int;
const SEQUENCE: c_int = ONNXType::ONNX_TYPE_SEQUENCE as c_int;

pub fn create(parts: Values, len: usize, kind: c_int) -> Result<Box<Value>> {
    let parts: Vec<&Value> = parts.each(len)?;
    let value = match (kind, parts.as_slice()) {
        (MAP, [keys, values]) => {
            Value::Map(maps::sorted(&keys.host_tensor()?, &values.host_tensor()?)?)
        }
        (MAP, _) => return Err(invalid!("a map is made of 2 tensors, not {len}")),
        (SEQUENCE, items) => {
            let copy = |item: &&Value| check_alike(items[0], item).map(|()| copy(item));
            Value::Sequence(items.iter().map(copy).collect::<Result<_>>()?)
        }
        _ => return Err(invalid!("the type {kind} is neither a map's nor a sequence's")),
    };
    Ok(Box::new(value))
}

pub fn count(value: &Value) -> Result<usize> {
    match value {
        Value::Sequence(items) => Ok(items.len()),
        Value::Map(_) => Ok(2),
        _ => Err(value.is_not("a sequence or a map")),
    }
}

/// An item of a sequence; or a map's keys at 0, and its values at 1.
pub fn part(value: &Value, index: c_int, _: Option<Allocator>) -> Result<Box<Value>> {
    let count = count(value)?;
    let position = usize::try_from(index).ok().filter(|&position| position < count);
    let position = position.ok_or_else(|| invalid!("the index {index} is not below {count}"))?;
    Ok(Box::new(match value {
        Value::Sequence(items) => copy(&items[position]),
        _ => {
            let map = value.map()?;
            Tensor::from_host([map.keys(), map.values()][position].clone())?.into()
        }
    }))
}

fn copy(item: &Value) -> Value {
    item.tensor().map_or_else(|_| item.clone(), |tensor| tensor.copy().into())
}

fn check_alike(first: &Value, item: &Value) -> Result<()> {
    let type_of = |item: &Value| match item {
        Value::Tensor(tensor) => Ok(tensor.form.dtype.to_string()),
        Value::Map(map) => Ok(format!("map<{}, {}>", map.keys().dtype(), map.values().dtype())),
        _ => Err(item.is_not("a tensor or a map")),
    };
    let (first, other) = (type_of(first)?, type_of(item)?);
    require!(first == other, "a sequence cannot hold both {first} and {other}");
    Ok(())
}
