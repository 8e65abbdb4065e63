//! Compares the values of two traces.

use std::sync::Arc;

use opweave_kernels::trace::{layout_of, source_of};
use opweave_kernels::{HostData, Source, Tensor, Value};

/// Whether `new` lies in the storage of `old`, or both in data that the host has computed.
pub(crate) fn can_replace(new: &Value, old: &Value) -> bool {
    all_pairs(new, old, |new, old| match (source_of(new), source_of(old)) {
        (Source::Host(new), Source::Host(old)) if !new.is_opaque() => !old.is_opaque(),
        (new, old) => is_same_source(new, old),
    })
}

/// Whether no kernel can tell them apart.
pub(super) fn is_same(a: &Value, b: &Value) -> bool {
    all_pairs(a, b, |a, b| {
        (a.dtype(), layout_of(a)) == (b.dtype(), layout_of(b))
            && is_same_source(source_of(a), source_of(b))
    })
}

/// Bit for bit.
pub(crate) fn has_same_data(a: &HostData, b: &HostData) -> bool {
    (a.dtype(), a.elements(), a.bytes(), a.strings())
        == (b.dtype(), b.elements(), b.bytes(), b.strings())
}

/// The bytes that `tensor` keeps alive on the host, unless they are a weight's.
pub(crate) fn computed_bytes(tensor: &Tensor) -> usize {
    match source_of(tensor) {
        Source::Host(data) => data.computed_bytes(),
        _ => 0,
    }
}

fn is_same_source(a: &Source, b: &Source) -> bool {
    match (a, b) {
        (Source::Host(a), Source::Host(b)) => {
            Arc::ptr_eq(a, b) || (!a.is_opaque() && !b.is_opaque() && has_same_data(a, b))
        }
        (Source::Packed(a), Source::Packed(b)) => a.key() == b.key(),
        _ => a == b,
    }
}

/// Whether the values are of one kind, and their tensors `agree` one by one.
fn all_pairs(a: &Value, b: &Value, agree: impl Fn(&Tensor, &Tensor) -> bool) -> bool {
    let is_alike = match (a, b) {
        (Value::None, Value::None) | (Value::Tensor(_), Value::Tensor(_)) => true,
        (Value::Sequence(a), Value::Sequence(b)) => a.len() == b.len(),
        (Value::Keyed(a), Value::Keyed(b)) => a.keying == b.keying,
        _ => false,
    };
    is_alike && a.tensors().iter().zip(b.tensors()).all(|(a, b)| agree(a, b))
}
