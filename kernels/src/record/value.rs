//! What flows along a graph's edges.

use std::sync::Arc;

use super::{Keyed, Tensor};

/// A node's input or output. An optional is its content, or `None`.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// An omitted input, or an optional without content.
    #[default]
    None,
    /// A tensor.
    Tensor(Tensor),
    /// A sequence of tensors.
    Sequence(Sequence),
    /// A map, a sequence of maps, or a classifier's labels.
    Keyed(Keyed),
}

/// Tensors of one element type, in order.
pub type Sequence = Arc<Vec<Tensor>>;

impl Value {
    /// The tensors within.
    pub fn tensors(&self) -> &[Tensor] {
        match self {
            Self::None => &[],
            Self::Tensor(tensor) => std::slice::from_ref(tensor),
            Self::Sequence(tensors) => tensors,
            Self::Keyed(keyed) => &*keyed.parts,
        }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<Sequence> for Value {
    fn from(sequence: Sequence) -> Self {
        Self::Sequence(sequence)
    }
}

impl From<Keyed> for Value {
    fn from(keyed: Keyed) -> Self {
        Self::Keyed(keyed)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}
