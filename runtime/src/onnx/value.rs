//! Inputs and outputs that are stored on their own, as in the `.pb` files of a test case.

use opweave_kernels::{HostData, Result, Shape, bail, error};
use prost::Message;

use super::external::ExternalData;
use super::{proto, tensor};
use crate::graph::ValueType;

/// A value in host memory.
pub(crate) enum Decoded {
    Tensor((Shape, HostData)),
    Sequence(Vec<(Shape, HostData)>),
    None,
}

/// Parses a serialized `TensorProto`.
pub(crate) fn decode_tensor(bytes: &[u8]) -> Result<(Shape, HostData)> {
    contents(&decode(bytes)?)
}

/// Parses the message that holds a value of this type.
pub(crate) fn decode_value(bytes: &[u8], value_type: &ValueType) -> Result<Decoded> {
    match value_type {
        ValueType::Tensor { .. } | ValueType::Unknown => decode_tensor(bytes).map(Decoded::Tensor),
        ValueType::Sequence(_) => sequence(&decode(bytes)?),
        ValueType::Optional(_) => optional(&decode(bytes)?),
        ValueType::Map { .. } => bail!(Unsupported, "maps are not supported"),
    }
}

fn sequence(sequence: &proto::Sequence) -> Result<Decoded> {
    sequence.tensor_values.iter().map(contents).collect::<Result<_>>().map(Decoded::Sequence)
}

fn optional(optional: &proto::Optional) -> Result<Decoded> {
    match optional {
        proto::Optional { tensor_value: Some(tensor), .. } => contents(tensor).map(Decoded::Tensor),
        proto::Optional { sequence_value: Some(items), .. } => sequence(items),
        _ => Ok(Decoded::None),
    }
}

fn contents(tensor: &proto::Tensor) -> Result<(Shape, HostData)> {
    tensor::contents(tensor, &mut ExternalData::default())
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|cause| error!(InvalidProtobuf, "not an ONNX value: {cause}"))
}
