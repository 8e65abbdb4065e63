//! What a tensor is a view of.

use std::sync::Arc;

use super::BufferId;
use crate::host::{Allowance, HostData, HostWriter};
use crate::types::{DataType, Layout, Result};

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

impl Source {
    /// Whether it is an [opaque](HostData::is_opaque) weight.
    pub(crate) fn is_opaque(&self) -> bool {
        matches!(self, Self::Host(data) if data.is_opaque())
    }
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
    /// Each view, with the id of its weight. Several are vectors, or matrices with equally many rows.
    key: Vec<(u64, Layout)>,
    weights: Vec<Arc<HostData>>,
}

impl Packed {
    /// `None` unless all are views of weights.
    pub(crate) fn source<'a>(
        views: impl IntoIterator<Item = (&'a Source, &'a Layout)>,
    ) -> Option<Source> {
        let entry = |(source, layout): (&Source, &Layout)| {
            let Source::Host(data) = source else { return None };
            Some(((data.weight_id()?, layout.without_origins()), data.clone()))
        };
        let (key, weights) = views.into_iter().map(entry).collect::<Option<_>>()?;
        Some(Source::Packed(Arc::new(Self { key, weights })))
    }

    /// Equal keys mean equal data.
    pub fn key(&self) -> &[(u64, Layout)] {
        &self.key
    }

    /// The whole weights that it is made from.
    pub fn weights(&self) -> impl Iterator<Item = &HostData> {
        self.weights.iter().map(Arc::as_ref)
    }

    /// The type of the weight.
    pub fn dtype(&self) -> DataType {
        self.weights[0].dtype()
    }

    /// The elements of the rearranged weight.
    pub fn elements(&self) -> usize {
        self.key.iter().map(|(_, layout)| layout.shape.elements()).sum()
    }

    /// The size of the rearranged weight.
    pub fn size_in_bytes(&self) -> Option<usize> {
        self.dtype().size_in_bytes(self.elements())
    }

    /// Rearranges the weights.
    pub fn data(&self) -> Result<Arc<HostData>> {
        let (first, layout) = (&self.weights[0], &self.key[0].1);
        if self.weights.len() == 1 && layout.access().is_identity(first.elements()) {
            return Ok(first.clone());
        }
        let views = self.weights.iter().zip(self.key.iter().map(|(_, layout)| layout));
        let mut allowance = Allowance::unlimited();
        let mut writer = HostWriter::new(self.dtype(), self.elements(), &mut allowance)?;
        if self.weights.len() > 1 && layout.shape.rank() == 2 {
            for row in 0..layout.shape[0] {
                for (data, layout) in views.clone() {
                    writer.extend(data, &layout.item(0, row).access())?;
                }
            }
        } else {
            for (data, layout) in views {
                writer.extend(data, &layout.access())?;
            }
        }
        Ok(Arc::new(writer.finish()))
    }
}
