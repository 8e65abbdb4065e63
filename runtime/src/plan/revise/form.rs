//! All that a kernel can tell about a value without looking at its data.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexSet;
use opweave_kernels::trace::{self, BufferSpec, layout_of, source_of};
use opweave_kernels::{Appending, BufferId, DataType, HostData, Layout, Source, Value};
use rustc_hash::FxBuildHasher;

/// A value, less the identity of its storage. Kernels are pure, so inputs of equal forms lead to
/// outputs of equal forms, and to steps with equal numbers.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Form {
    None,
    Tensor(DataType, Layout, Storage),
    /// A sequence, a map or a rearranged weight at this position of the journal, like no other.
    Unique {
        position: usize,
        is_revised: bool,
    },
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

pub(super) type FormSet = IndexSet<Form, FxBuildHasher>;

/// The forms of a transcript, which threads share, and behind them those of one revision.
pub(super) struct Forms<'a> {
    shared: &'a FormSet,
    own: FormSet,
}

impl<'a> Forms<'a> {
    pub fn extending(shared: &'a FormSet) -> Self {
        Self { shared, own: FormSet::default() }
    }

    /// Gives its place, which equal forms share.
    pub fn insert(&mut self, form: Form) -> usize {
        let known = self.shared.get_index_of(&form);
        known.unwrap_or_else(|| self.shared.len() + self.own.insert_full(form).0)
    }

    pub fn get(&self, place: usize) -> &Form {
        self.shared.get_index(place).unwrap_or_else(|| &self.own[place - self.shared.len()])
    }
}

impl Form {
    /// `None` for a value that only a [unique](Self::Unique) form can stand for.
    pub fn of(value: &Value, buffers: &[BufferSpec]) -> Option<Self> {
        let tensor = match value {
            Value::None => return Some(Self::None),
            Value::Tensor(tensor) => tensor,
            Value::Sequence(_) | Value::Keyed(_) => return None,
        };
        let storage = match source_of(tensor) {
            Source::Index => Storage::Index,
            Source::Device(buffer) => Storage::Device(anonymous(buffers[buffer.index()].clone())),
            Source::Host(data) if data.is_opaque() => {
                Storage::Opaque(data.dtype(), data.elements())
            }
            Source::Host(data) => Storage::Known(Contents(data.clone())),
            Source::Packed(_) => return None,
        };
        Some(Self::Tensor(tensor.dtype(), layout_of(tensor).clone(), storage))
    }

    /// The value of this form that takes the place of `old`.
    pub fn replace(&self, old: &Value) -> Value {
        let (Self::Tensor(dtype, layout, storage), Value::Tensor(old)) = (self, old) else {
            return old.clone();
        };
        let source = match (storage, source_of(old)) {
            (Storage::Known(new), Source::Host(old)) if *new == Contents(old.clone()) => {
                Source::Host(old.clone())
            }
            (Storage::Known(Contents(new)), _) => Source::Host(new.clone()),
            (_, source) => source.clone(),
        };
        trace::view(*dtype, layout.clone(), source).into()
    }
}

/// The calls of a class extend different inputs, so one stand-in takes the place of all.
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
