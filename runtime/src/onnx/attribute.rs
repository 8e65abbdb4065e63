//! Attributes other than graphs.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{Allowance, Result, bail};

use super::proto::{self, exact_text};
use super::{tensor, types};
use crate::graph::ValueType;

/// The numbers of `AttributeProto.AttributeType` that the fields alone do not tell apart.
mod kind {
    pub const FLOAT: i32 = 1;
    pub const INT: i32 = 2;
    pub const STRING: i32 = 3;
    pub const FLOATS: i32 = 6;
    pub const INTS: i32 = 7;
    pub const STRINGS: i32 = 8;
}

/// Old exporters leave the kind out, and proto3 writers leave out a value of zero.
pub(super) fn convert(
    attribute: &proto::Attribute,
    allowance: &mut Allowance,
) -> Result<Attribute> {
    check_kind(attribute)?;
    let is = |kind, is_set| attribute.kind == kind || (attribute.kind == 0 && is_set);
    Ok(if let Some(dense) = &attribute.t {
        Attribute::Tensor(tensor::weight(dense)?.into())
    } else if let Some(sparse) = &attribute.sparse_tensor {
        Attribute::Tensor(tensor::sparse_weight(sparse, allowance)?.into())
    } else if let Some(declared) = &attribute.tp {
        Attribute::Type(match types::value_type(Some(declared))? {
            ValueType::Tensor { dtype, .. } => Some(dtype),
            _ => None,
        })
    } else if is(kind::FLOAT, attribute.f.is_some()) {
        Attribute::Float(attribute.f.unwrap_or_default())
    } else if is(kind::INT, attribute.i.is_some()) {
        Attribute::Int(attribute.i.unwrap_or_default())
    } else if is(kind::STRING, attribute.s.is_some()) {
        let text = exact_text(attribute.s.as_deref().unwrap_or_default());
        text.map_or_else(Attribute::NotUtf8, Attribute::Text)
    } else if is(kind::FLOATS, !attribute.floats.is_empty()) {
        Attribute::Floats(attribute.floats.clone())
    } else if is(kind::STRINGS, !attribute.strings.is_empty()) {
        let texts: Result<_, _> = attribute.strings.iter().map(|bytes| exact_text(bytes)).collect();
        texts.map_or_else(Attribute::NotUtf8, Attribute::Texts)
    } else if is(kind::INTS, true) {
        Attribute::Ints(attribute.ints.clone())
    } else {
        bail!(Unsupported, "attributes of kind {} are not supported", attribute.kind)
    })
}

/// A value in the field of another kind would be read as zero, or as an empty list.
fn check_kind(attribute: &proto::Attribute) -> Result<()> {
    let fields = [
        (kind::FLOAT, "a float", attribute.f.is_some_and(|value| value != 0.0)),
        (kind::INT, "an integer", attribute.i.is_some_and(|value| value != 0)),
        (kind::STRING, "a string", attribute.s.as_ref().is_some_and(|text| !text.is_empty())),
        (kind::FLOATS, "a list of floats", !attribute.floats.is_empty()),
        (kind::INTS, "a list of integers", !attribute.ints.is_empty()),
        (kind::STRINGS, "a list of strings", !attribute.strings.is_empty()),
    ];
    let declared = fields.iter().find(|&&(kind, ..)| kind == attribute.kind);
    match (declared, fields.iter().find(|&&(.., is_set)| is_set)) {
        (Some((_, declared, false)), Some((_, found, _))) => {
            bail!(InvalidModel, "it is declared as {declared}, but holds {found}")
        }
        _ => Ok(()),
    }
}
