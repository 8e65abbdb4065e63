//! `OrtTypeInfo` and its parts: the types of values, and of a model's inputs and outputs.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int};

use opweave::{DataType, Dim, ValueType};
use ort_sys::ONNXTensorElementDataType::{self as Element, *};
use ort_sys::{ONNXType, OrtMapTypeInfo, OrtOptionalTypeInfo, OrtSequenceTypeInfo};
use ort_sys::{OrtTensorTypeAndShapeInfo, OrtTypeInfo};

use crate::boundary::{Array, Buffer, Names, Opaque, Out, Result, c_string, invalid, require};

/// The types that ONNX Runtime numbers otherwise than ONNX does.
const RENUMBERED: [(DataType, Element); 3] = [
    (DataType::Uint2, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2),
    (DataType::Int2, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2),
    (DataType::Float8E8M0, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E8M0),
];

pub fn element_number(dtype: DataType) -> c_int {
    let renumbered = RENUMBERED.iter().find(|(own, _)| *own == dtype);
    renumbered.map_or(dtype.number(), |&(_, element)| element as c_int)
}

pub fn element_type(number: c_int) -> Result<DataType> {
    let dtype = DataType::ALL.iter().find(|&&dtype| element_number(dtype) == number);
    dtype.copied().ok_or_else(|| invalid!("{number} is no type of a tensor's elements"))
}

/// It also serves as the information about a map, a sequence or an optional.
#[derive(Clone)]
pub enum TypeInfo {
    Tensor(TensorInfo),
    Sequence(Box<Self>),
    Optional(Box<Self>),
    Map { key: DataType, value: Box<Self> },
    Unknown,
}

impl Opaque<OrtTypeInfo> for TypeInfo {}
impl Opaque<OrtMapTypeInfo> for TypeInfo {}
impl Opaque<OrtOptionalTypeInfo> for TypeInfo {}
impl Opaque<OrtSequenceTypeInfo> for TypeInfo {}

impl TypeInfo {
    /// A model's declaration, with the `sizes` that the session's options give to names.
    pub fn declared(value_type: &ValueType, sizes: &BTreeMap<String, usize>) -> Self {
        let inner = |inner| Box::new(Self::declared(inner, sizes));
        let axis = |dim: &Dim| match dim {
            Dim::Fixed(size) => (*size as i64, CString::default()),
            Dim::Named(name) => match sizes.get(name) {
                Some(&size) => (size as i64, CString::default()),
                None => (-1, c_string(name)),
            },
            _ => (-1, CString::default()),
        };
        match value_type {
            ValueType::Tensor { dtype, shape } => {
                let (dims, names) = shape.iter().flatten().map(axis).unzip();
                let (element, has_shape) = (element_number(*dtype), shape.is_some());
                Self::Tensor(TensorInfo { element, dims, names, has_shape })
            }
            ValueType::Sequence(item) => Self::Sequence(inner(item)),
            ValueType::Optional(content) => Self::Optional(inner(content)),
            ValueType::Map { key, value } => Self::Map { key: *key, value: inner(value) },
            _ => Self::Unknown,
        }
    }

    pub fn kind(&self) -> c_int {
        let kind = match self {
            Self::Tensor(_) => ONNXType::ONNX_TYPE_TENSOR,
            Self::Sequence(_) => ONNXType::ONNX_TYPE_SEQUENCE,
            Self::Optional(_) => ONNXType::ONNX_TYPE_OPTIONAL,
            Self::Map { .. } => ONNXType::ONNX_TYPE_MAP,
            Self::Unknown => ONNXType::ONNX_TYPE_UNKNOWN,
        };
        kind as c_int
    }

    pub fn as_tensor(&self) -> Option<&TensorInfo> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    pub fn as_sequence(&self) -> Option<&Self> {
        matches!(self, Self::Sequence(_)).then_some(self)
    }

    pub fn as_optional(&self) -> Option<&Self> {
        matches!(self, Self::Optional(_)).then_some(self)
    }

    pub fn as_map(&self) -> Option<&Self> {
        matches!(self, Self::Map { .. }).then_some(self)
    }

    pub fn key(&self) -> Result<c_int> {
        let Self::Map { key, .. } = self else { return Err(invalid!("the type is no map")) };
        Ok(element_number(*key))
    }

    /// The type of a sequence's items, of an optional's content or of a map's values.
    pub fn content(&self) -> Result<Box<Self>> {
        match self {
            Self::Sequence(inner) | Self::Optional(inner) | Self::Map { value: inner, .. } => {
                Ok(inner.clone())
            }
            Self::Tensor(_) | Self::Unknown => Err(invalid!("the type contains no other")),
        }
    }

    /// Denotations are not kept.
    pub fn denotation(&self, text: Out<*const c_char>, len: Out<usize>) -> Result<()> {
        text.set(c"")?;
        len.set(0)
    }
}

#[derive(Clone, Default)]
pub struct TensorInfo {
    element: c_int,
    /// A free size is -1.
    dims: Vec<i64>,
    /// One for each of `dims`, which is empty where the size has no name.
    names: Vec<CString>,
    has_shape: bool,
}

impl Opaque<OrtTensorTypeAndShapeInfo> for TensorInfo {}

impl TensorInfo {
    pub fn new(dtype: DataType, dims: &[i64]) -> Self {
        let (element, names) = (element_number(dtype), vec![CString::default(); dims.len()]);
        Self { element, dims: dims.into(), names, has_shape: true }
    }

    pub fn element(&self) -> c_int {
        self.element
    }

    pub fn set_element(&mut self, number: c_int) -> Result<()> {
        self.element = element_number(element_type(number)?);
        Ok(())
    }

    pub fn has_shape(&self) -> bool {
        self.has_shape
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn dims(&self, dims: Buffer<i64>, capacity: usize) -> Result<()> {
        dims.write(capacity, &self.dims)
    }

    pub fn set_dims(&mut self, dims: Array<i64>, rank: usize) -> Result<()> {
        let dims = dims.slice(rank)?;
        require!(dims.iter().all(|&size| size >= -1), "{dims:?} has a size below -1");
        (self.dims, self.has_shape) = (dims.into(), true);
        self.names.resize(rank, CString::default());
        Ok(())
    }

    pub fn names(&self, names: Buffer<*const c_char>, capacity: usize) -> Result<()> {
        names.write(capacity, &self.names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>())
    }

    pub fn set_names(&mut self, names: Names, rank: usize) -> Result<()> {
        self.names = names.each::<&CStr>(rank)?.into_iter().map(CString::from).collect();
        self.dims.resize(rank, -1);
        self.has_shape = true;
        Ok(())
    }

    /// It is -1, cast, if any size is free.
    pub fn element_count(&self) -> Result<usize> {
        if self.dims.contains(&-1) {
            return Ok(usize::MAX);
        }
        let count = self.dims.iter().try_fold(1_i64, |count, &size| count.checked_mul(size));
        count.map(|it| it as usize).ok_or_else(|| invalid!("{:?} is too large", self.dims))
    }
}
