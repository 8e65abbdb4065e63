//! Inputs and outputs that are stored on their own, as in the `.pb` files of a test case.

use std::collections::BTreeMap;

use opweave_kernels::{DataType, HostData, Result, Shape, bail, ensure, error};
use prost::Message;

use super::external::{self, DataFiles};
use super::{proto, tensor};
use crate::graph::{Limits, ValueType};

/// A value in host memory.
pub(crate) enum Decoded {
    Tensor((Shape, HostData)),
    Sequence(Vec<(Shape, HostData)>),
    /// Keys and values.
    Map([(Shape, HostData); 2]),
    /// Keys, and a row of values for each map.
    Maps([(Shape, HostData); 2]),
    None,
}

/// Parses a serialized `TensorProto`.
pub(crate) fn decode_tensor(bytes: &[u8]) -> Result<(Shape, HostData)> {
    contents(decode(bytes)?)
}

/// Parses the message that holds a value of this type.
pub(crate) fn decode_value(bytes: &[u8], value_type: &ValueType) -> Result<Decoded> {
    match value_type {
        ValueType::Tensor { .. } | ValueType::Unknown => decode_tensor(bytes).map(Decoded::Tensor),
        ValueType::Optional(_) if holds_tensor(bytes) => decode_tensor(bytes).map(Decoded::Tensor),
        ValueType::Sequence(_) if holds_tensor(bytes) => {
            bail!(InvalidInput, "expected {value_type}, got a single tensor")
        }
        ValueType::Sequence(item) if let ValueType::Map { key, value } = &**item => {
            let rows = decode::<proto::Sequence>(bytes)?.maps;
            let count = rows.len();
            let [keys, (_, values)] = maps(rows, *key, value)?;
            let shape = [count, keys.1.elements()].into();
            Ok(Decoded::Maps([keys, (shape, values)]))
        }
        ValueType::Sequence(_) => sequence(decode(bytes)?),
        ValueType::Optional(_) => optional(decode(bytes)?),
        ValueType::Map { key, value } => maps(vec![decode(bytes)?], *key, value).map(Decoded::Map),
    }
}

/// The name in the message of a tensor, a sequence or an optional.
pub(crate) fn decode_name(bytes: &[u8]) -> Option<String> {
    let name = match holds_tensor(bytes) {
        true => decode(bytes).map(|proto::Tensor { name, .. }| name),
        // An optional has its name where a sequence does.
        false => decode(bytes).map(|proto::Sequence { name, .. }| name),
    };
    name.ok().filter(|name| !name.is_empty())
}

/// A message does not say what it is, and a tensor's may parse as an empty sequence or optional.
fn holds_tensor(bytes: &[u8]) -> bool {
    // An optional's sequence has the field number of a tensor's integers.
    let holds_sequence =
        matches!(decode(bytes), Ok(proto::Optional { sequence_value: Some(_), .. }));
    !holds_sequence && decode_tensor(bytes).is_ok()
}

fn sequence(sequence: proto::Sequence) -> Result<Decoded> {
    let proto::Sequence { tensor_values, sparse_tensors, sequences, maps, optionals, .. } =
        sequence;
    let is_plain =
        maps.is_empty() && [sparse_tensors, sequences, optionals].iter().all(Vec::is_empty);
    ensure!(is_plain, Unsupported, "a sequence can hold only dense tensors");
    tensor_values.into_iter().map(contents).collect::<Result<_>>().map(Decoded::Sequence)
}

/// The keys that all `rows` have, in ascending order, and the values of one row after another.
fn maps(rows: Vec<proto::Map>, key: DataType, value: &ValueType) -> Result<[(Shape, HostData); 2]> {
    let &ValueType::Tensor { dtype, .. } = value else {
        bail!(Unsupported, "the values of a map cannot be {value}")
    };
    let (mut keys, mut bytes, mut strings, mut count) = (None, Vec::new(), Vec::new(), 0);
    for proto::Map { keys: numbers, string_keys: names, values } in rows {
        let values = values.unwrap_or_default().tensor_values;
        let own = if key == DataType::String { names.len() } else { numbers.len() };
        ensure!(own == values.len(), InvalidInput, "{own} {key} keys have {} values", values.len());
        let key_at = |at| (numbers.get(at).copied(), names.get(at).cloned());
        let sorted: BTreeMap<_, _> = (0..own).map(key_at).zip(values).collect();
        let shared: &Vec<_> = keys.get_or_insert_with(|| sorted.keys().cloned().collect());
        let is_alike = sorted.keys().eq(shared);
        ensure!(is_alike, Unsupported, "the maps of a sequence must all have the same keys");
        for value in sorted.into_values() {
            let (shape, data) = contents(value)?;
            // onnx writes Python's floats as `float64`, whatever the model declares.
            let (found, is_float) = (data.dtype(), data.dtype().is_float() && dtype.is_float());
            let fits = data.elements() == 1 && (found == dtype || is_float);
            ensure!(fits, InvalidInput, "expected one {dtype} for a key, got {found}{shape}");
            let data = data.cast(dtype)?;
            bytes.extend_from_slice(data.bytes());
            strings.extend_from_slice(data.strings());
            count += 1;
        }
    }
    let vector = |dtype, count: usize, bytes: Vec<u8>, strings| match dtype {
        DataType::String => Ok(([count].into(), HostData::from_strings(strings))),
        _ => HostData::from_bytes(dtype, count, bytes.into()).map(|data| ([count].into(), data)),
    };
    let keys = keys.unwrap_or_default();
    let numbers = keys.iter().filter_map(|key| key.0).flat_map(i64::to_le_bytes).collect();
    let names = keys.iter().filter_map(|key| key.1.clone()).collect();
    Ok([vector(key, keys.len(), numbers, names)?, vector(dtype, count, bytes, strings)?])
}

fn optional(optional: proto::Optional) -> Result<Decoded> {
    match optional {
        proto::Optional { tensor_value: Some(tensor), .. } => contents(tensor).map(Decoded::Tensor),
        proto::Optional { sequence_value: Some(items), .. } => sequence(items),
        proto::Optional { sparse_tensor: None, map: None, optional: None, .. } => Ok(Decoded::None),
        _ => bail!(Unsupported, "an optional can hold only a dense tensor or a sequence"),
    }
}

fn contents(mut tensor: proto::Tensor) -> Result<(Shape, HostData)> {
    external::fetch(
        vec![&mut tensor],
        &[],
        DataFiles::None { advice: "open the model by its path" },
        &Limits::new(),
    )?;
    tensor::contents(&tensor)
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes)
        .map_err(|cause| error!(InvalidProtobuf, "not an ONNX value: {cause}").caused_by(cause))
}
