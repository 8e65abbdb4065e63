//! The declared types of a model's inputs and outputs.

use opweave_kernels::{DataType, Result};

use super::proto;
use super::tensor::data_type;
use crate::graph::{Dim, ValueInfo, ValueType};

pub(super) fn value_info(info: &proto::ValueInfo) -> Result<ValueInfo> {
    let value_type = value_type(info.value_type.as_ref());
    let value_type = value_type.map_err(|error| error.within(format_args!("{:?}", info.name)))?;
    Ok(ValueInfo { name: info.name.clone(), value_type })
}

pub(super) fn value_type(declared: Option<&proto::Type>) -> Result<ValueType> {
    let inner = |declared: &Option<proto::Type>| value_type(declared.as_ref()).map(Box::new);
    Ok(match declared {
        Some(proto::Type { tensor: Some(tensor), .. }) => match data_type(tensor.elem_type)? {
            DataType::Undefined => ValueType::Unknown,
            dtype => {
                let shape = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect());
                ValueType::Tensor { dtype, shape }
            }
        },
        Some(proto::Type { sequence: Some(of), .. }) => ValueType::Sequence(inner(&of.elem_type)?),
        Some(proto::Type { optional: Some(of), .. }) => ValueType::Optional(inner(&of.elem_type)?),
        Some(proto::Type { map: Some(map), .. }) => {
            ValueType::Map { key: data_type(map.key_type)?, value: inner(&map.value_type)? }
        }
        _ => ValueType::Unknown,
    })
}

/// Some exporters write -1 for a free size.
fn dim(dimension: &proto::Dimension) -> Dim {
    match dimension.dim_value.map(usize::try_from) {
        Some(Ok(size)) => Dim::Fixed(size),
        _ if dimension.dim_param.is_empty() => Dim::Unknown,
        _ => Dim::Named(dimension.dim_param.clone()),
    }
}
