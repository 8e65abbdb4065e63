//! A model's inputs and outputs, which are not always single tensors.

use opweave_kernels::Result;

use crate::{Tensor, ValueType, onnx};

/// An input or output of a run. An optional is its content, or `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A tensor.
    Tensor(Tensor),
    /// A sequence of tensors.
    Sequence(Vec<Tensor>),
    /// An optional without content.
    None,
}

impl Value {
    /// Parses the serialized `TensorProto`, `SequenceProto` or `OptionalProto` of a declared type.
    pub fn from_onnx(bytes: &[u8], value_type: &ValueType) -> Result<Self> {
        onnx::decode_value(bytes, value_type)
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

impl From<Vec<Tensor>> for Value {
    fn from(tensors: Vec<Tensor>) -> Self {
        Self::Sequence(tensors)
    }
}
