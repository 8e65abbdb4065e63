//! What a tensor is a view of.

use std::sync::Arc;

use crate::host::{HostData, HostWriter};
use crate::record::Tensor;
use crate::types::{Layout, DataType, Result};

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

/// Views of weights, to be stored side by side in row-major order.
#[derive(Debug)]
pub struct Packed {
    key: Vec<(u64, Layout)>,
    /// If there are several, vectors or matrices with equally many rows.
    views: Vec<Tensor>,
}

impl Packed {
    /// Takes each view with the id of its weight.
    pub(crate) fn source<'a>(views: impl IntoIterator<Item = (u64, &'a Tensor)>) -> Source {
        let entry = |(id, view): (u64, &Tensor)| ((id, view.layout.clone()), view.clone());
        let (key, views) = views.into_iter().map(entry).unzip();
        Source::Packed(Arc::new(Self { key, views }))
    }

    /// Equal keys mean equal data.
    pub fn key(&self) -> &[(u64, Layout)] {
        &self.key
    }

    /// The type of the weight.
    pub fn dtype(&self) -> DataType {
        self.views[0].dtype()
    }

    /// The elements of the rearranged weight.
    pub fn elements(&self) -> usize {
        self.views.iter().map(|view| view.shape().elements()).sum()
    }

    /// The size of the rearranged weight.
    pub fn size_in_bytes(&self) -> Option<usize> {
        self.dtype().size_in_bytes(self.elements())
    }

    /// Rearranges the weights.
    pub fn data(&self) -> Result<Arc<HostData>> {
        if let [view] = &self.views[..] {
            return view.dense_data();
        }
        let matrices: Vec<_> =
            self.views.iter().map(|view| view.padded_rank(2 - view.rank(), 0)).collect();
        let mut writer = HostWriter::new(matrices[0].dtype(), self.elements())?;
        for row in 0..matrices[0].shape()[0] {
            matrices.iter().try_for_each(|matrix| matrix.pick(0, row)?.append_to(&mut writer))?;
        }
        Ok(Arc::new(writer.finish()))
    }
}
