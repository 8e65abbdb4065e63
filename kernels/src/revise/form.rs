//! All that a kernel can tell about a value without looking at its data.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::host::HostData;
use crate::ir::{Appending, BufferId, BufferSpec, Source};
use crate::record::{Tensor, Value};
use crate::types::{DataType, Layout};

/// A value, less the identity of its storage. Kernels are pure, so inputs of equal forms lead to
/// outputs of equal forms, and to steps with equal numbers.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Form {
    None,
    Tensor(DataType, Layout, Storage),
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Storage {
    Index,
    Device(BufferSpec),
    /// A kernel that reads its elements is noticed.
    Opaque(DataType, usize),
    Known(Contents),
}

/// Host data that is compared by its elements.
pub(super) struct Contents(pub Arc<HostData>);

impl Form {
    pub fn of(value: &Value, buffers: &[BufferSpec]) -> Option<Self> {
        let tensor = match value {
            Value::None => return Some(Self::None),
            Value::Tensor(tensor) => tensor,
            Value::Sequence(_) => return None,
        };
        let storage = match &tensor.source {
            Source::Index => Storage::Index,
            Source::Device(buffer) => Storage::Device(anonymous(*buffers.get(buffer.index())?)),
            Source::Host(data) if data.is_opaque() => {
                Storage::Opaque(data.dtype(), data.elements())
            }
            Source::Host(data) => Storage::Known(Contents(data.clone())),
            Source::Packed(_) => return None,
        };
        Some(Self::Tensor(tensor.dtype, tensor.layout.clone(), storage))
    }

    /// The value of this form that takes the place of `old`.
    pub fn replace(&self, old: &Value) -> Option<Value> {
        let Self::Tensor(dtype, layout, storage) = self else { return Some(Value::None) };
        let source = match (storage, &old.tensors().first()?.source) {
            (Storage::Known(new), Source::Host(old)) if *new == Contents(old.clone()) => {
                Source::Host(old.clone())
            }
            (Storage::Known(Contents(new)), _) => Source::Host(new.clone()),
            (_, source) => source.clone(),
        };
        Some(Tensor::new(*dtype, layout.clone(), source).into())
    }
}

/// Whether the form of `new` is enough to [put](Form::replace) it in the place of `old`.
pub(super) fn can_replace(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::None, Value::None) => true,
        (Value::Tensor(new), Value::Tensor(old)) => match (&new.source, &old.source) {
            (Source::Host(new), Source::Host(old)) if !new.is_opaque() => !old.is_opaque(),
            (new, old) => new == old,
        },
        _ => false,
    }
}

/// Twins extend different inputs, so one stand-in takes the place of all.
fn anonymous(buffer: BufferSpec) -> BufferSpec {
    match buffer.appending {
        Appending::Extends(_) => {
            BufferSpec { appending: Appending::Extends(BufferId::ENTROPY), ..buffer }
        }
        _ => buffer,
    }
}

impl Contents {
    fn key(&self) -> (DataType, usize, bool, &[u8], &[String]) {
        let data = &self.0;
        (data.dtype(), data.elements(), data.weight_id().is_some(), data.bytes(), data.strings())
    }
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.key() == other.key()
    }
}

impl Eq for Contents {}

impl Hash for Contents {
    fn hash<H: Hasher>(&self, state: &mut H) {
        /// Enough for shapes, which are most of what is known.
        const HASHED_BYTES: usize = 64;

        let bytes = self.0.bytes();
        (self.0.elements(), &bytes[..bytes.len().min(HASHED_BYTES)]).hash(state);
    }
}
