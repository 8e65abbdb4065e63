//! What a tensor is a view of.

use std::sync::Arc;

use crate::host::HostData;
use crate::layout::Layout;
use crate::{DataType, Result, Tensor};

/// Names the storage of an input or of a step's result within one trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub(crate) u32);

impl BufferId {
    /// The buffers of a trace are numbered from 0, in the order that they were made.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The storage behind a tensor.
#[derive(Clone, Debug)]
pub enum Source {
    /// Known while planning.
    Host(Arc<HostData>),
    /// A weight that is rearranged as it is uploaded.
    Packed(Arc<Packed>),
    /// Known once the plan runs.
    Device(BufferId),
    /// No storage: each element is its own place.
    Index,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Host(a), Self::Host(b)) => Arc::ptr_eq(a, b),
            (Self::Packed(a), Self::Packed(b)) => Arc::ptr_eq(a, b),
            (Self::Device(a), Self::Device(b)) => a == b,
            (Self::Index, Self::Index) => true,
            _ => false,
        }
    }
}

/// A view of a weight, to be stored in row-major order.
#[derive(Debug)]
pub struct Packed {
    pub(crate) weight_id: u64,
    pub(crate) view: Tensor,
}

impl Packed {
    /// Equal keys mean equal data.
    pub fn key(&self) -> (u64, &Layout) {
        (self.weight_id, &self.view.layout)
    }

    /// The type of the weight.
    pub fn dtype(&self) -> DataType {
        self.view.dtype()
    }

    /// The elements of the rearranged weight.
    pub fn elements(&self) -> usize {
        self.view.shape().elements()
    }

    /// The size of the rearranged weight.
    pub fn size_in_bytes(&self) -> Option<usize> {
        self.dtype().size_in_bytes(self.elements())
    }

    /// Rearranges the weight.
    pub fn data(&self) -> Result<Arc<HostData>> {
        self.view.dense_data()
    }
}
