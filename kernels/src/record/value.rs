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

/// Gives the tensor that takes the place of one after a readback.
pub type Carry<'a> = dyn FnMut(&Tensor) -> Tensor + 'a;

impl Value {
    /// A copy in which `carry` has replaced each tensor.
    #[doc(hidden)]
    #[must_use]
    pub fn carried(&self, carry: &mut Carry) -> Self {
        match self {
            Self::None => Self::None,
            Self::Tensor(tensor) => carry(tensor).into(),
            Self::Sequence(tensors) => {
                Self::Sequence(Arc::new(tensors.iter().map(carry).collect()))
            }
            Self::Keyed(Keyed { keying, parts }) => {
                Keyed::new(*keying, carry(&parts[0]), carry(&parts[1])).into()
            }
        }
    }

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
