//! A model's inputs and outputs, which are not always single tensors.

use opweave_kernels::{HostData, Result};

use super::array::Tensor;
use super::map::{Map, Maps};
use crate::graph::ValueType;
use crate::onnx::{self, Decoded};

/// An input or output of a run. An optional is its content, or `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A tensor.
    Tensor(Tensor),
    /// A sequence of tensors.
    Sequence(Vec<Tensor>),
    /// A map.
    Map(Map),
    /// A sequence of maps.
    Maps(Maps),
    /// An optional without content.
    None,
}

impl Value {
    /// Parses the serialized `TensorProto`, `SequenceProto`, `MapProto` or `OptionalProto` of a
    /// declared type. An optional may also be given as its tensor.
    pub fn from_onnx(bytes: &[u8], value_type: &ValueType) -> Result<Self> {
        let tensor = |(shape, data): (_, HostData)| Tensor::on_host(shape, data.into());
        match onnx::decode_value(bytes, value_type)? {
            Decoded::Tensor(contents) => tensor(contents).map(Self::Tensor),
            Decoded::Sequence(items) => {
                items.into_iter().map(tensor).collect::<Result<_>>().map(Self::Sequence)
            }
            Decoded::Map([keys, values]) => Map::new(tensor(keys)?, tensor(values)?).map(Self::Map),
            Decoded::Maps([keys, values]) => {
                Maps::new(tensor(keys)?, tensor(values)?).map(Self::Maps)
            }
            Decoded::None => Ok(Self::None),
        }
    }

    /// The name in a message that [`from_onnx`](Self::from_onnx) parses, if it carries one.
    pub fn name_in_onnx(bytes: &[u8]) -> Option<String> {
        onnx::decode_name(bytes)
    }

    /// The tensor, if this is one.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    pub(crate) fn tensors(&self) -> &[Tensor] {
        match self {
            Self::Tensor(tensor) => std::slice::from_ref(tensor),
            Self::Sequence(tensors) => tensors,
            Self::Map(Map(parts)) | Self::Maps(Maps(parts)) => &**parts,
            Self::None => &[],
        }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<&Tensor> for Value {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(map)
    }
}

impl From<Maps> for Value {
    fn from(maps: Maps) -> Self {
        Self::Maps(maps)
    }
}

impl From<Vec<Tensor>> for Value {
    fn from(tensors: Vec<Tensor>) -> Self {
        Self::Sequence(tensors)
    }
}
