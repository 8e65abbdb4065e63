//! The constant data that a plan binds.

use std::sync::Arc;

use opweave_kernels::{DataType, HostData, Layout, Packed, Result, padded_size};

/// It is uploaded once for all plans of a session.
pub(crate) enum Weight {
    /// As the model stores it, with its id.
    Plain(u64, Arc<HostData>),
    Arranged(Arc<Packed>),
}

/// Equal keys mean equal data.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum WeightKey {
    Plain(u64),
    Arranged(Vec<(u64, Layout)>),
}

/// The weight that an arrangement has only some elements of, or some more than once.
#[derive(Clone, Copy)]
pub(crate) struct Sliced {
    pub id: u64,
    pub size: u64,
}

impl Weight {
    pub fn key(&self) -> WeightKey {
        match self {
            Self::Plain(id, _) => WeightKey::Plain(*id),
            Self::Arranged(packed) => WeightKey::Arranged(packed.key().to_vec()),
        }
    }

    /// The type and the number of its elements.
    pub fn contents(&self) -> (DataType, usize) {
        match self {
            Self::Plain(_, data) => (data.dtype(), data.elements()),
            Self::Arranged(packed) => (packed.dtype(), packed.elements()),
        }
    }

    /// The bytes that it takes on the GPU.
    pub fn size(&self) -> u64 {
        let (dtype, elements) = self.contents();
        padded_size(dtype, elements)
    }

    /// For a slice or a broadcast, what it is made from. There may be another for every size of an
    /// input, whereas a whole weight has few arrangements.
    pub fn sliced(&self) -> Option<Sliced> {
        let Self::Arranged(packed) = self else { return None };
        let whole = packed.weights().map(HostData::elements).sum();
        let size = padded_size(packed.dtype(), whole);
        (whole != packed.elements()).then(|| Sliced { id: packed.key()[0].0, size })
    }

    pub fn data(&self) -> Result<Arc<HostData>> {
        match self {
            Self::Plain(_, data) => Ok(data.clone()),
            Self::Arranged(packed) => packed.data(),
        }
    }
}
