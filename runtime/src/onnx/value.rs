//! Inputs and outputs that are stored on their own, as in the `.pb` files of a test case.

use opweave_kernels::{HostData, Result, Shape, bail, ensure, error};
use prost::Message;

use super::external::{self, DataFiles};
use super::{proto, tensor};
use crate::graph::{Limits, ValueType};

/// A value in host memory.
pub(crate) enum Decoded {
    Tensor((Shape, HostData)),
    Sequence(Vec<(Shape, HostData)>),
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
        ValueType::Sequence(_) => sequence(decode(bytes)?),
        ValueType::Optional(_) => optional(decode(bytes)?),
        ValueType::Map { .. } => bail!(Unsupported, "maps are not supported"),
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
    let is_plain = [sparse_tensors, sequences, maps, optionals].iter().all(Vec::is_empty);
    ensure!(is_plain, Unsupported, "a sequence can hold only dense tensors");
    tensor_values.into_iter().map(contents).collect::<Result<_>>().map(Decoded::Sequence)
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
