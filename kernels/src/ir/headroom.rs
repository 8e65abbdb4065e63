//! Tensors that grow from run to run, as a language model's cache does.

use std::sync::Arc;

use crate::types::{Layout, Shape};

/// For each entry of a batch, by how many items its sequence ends before the longest.
pub type Lags = Arc<[usize]>;

/// Spare items behind those in use along one axis, so that more can be appended in place.
///
/// The buffer is dense for the tensor's shape with `capacity` items along `axis`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Headroom {
    /// The axis that grows.
    pub axis: usize,
    /// The elements of one item.
    pub item: usize,
    /// The items that are in use.
    pub length: usize,
    /// The items that the buffer holds. Unless the tensor is fixed, they are always more.
    pub capacity: usize,
    /// Whether the tensor has the spare items too, as zeros.
    pub is_fixed: bool,
    /// If its sequences differ in length. Behind the shorter ones are zeros.
    pub lags: Option<Lags>,
}

impl Headroom {
    /// The shape that fills the buffer of a tensor of `shape`.
    pub fn whole(&self, shape: &Shape) -> Shape {
        shape.with(self.axis, self.capacity)
    }

    /// The items that the tensor has.
    pub fn items(&self) -> usize {
        if self.is_fixed { self.capacity } else { self.length }
    }

    /// Whether appending overwrites zeros that belong to the tensor.
    ///
    /// From then on, only [what is in use](Self::used) may be read from the buffer.
    pub fn has_gaps(&self) -> bool {
        self.is_fixed || self.lags.is_some()
    }

    /// The items in use in each run of adjacent elements that a tensor of `shape` has.
    pub fn used(&self, shape: &[usize]) -> impl Iterator<Item = usize> {
        let (runs, lags) = (self.runs(shape), self.lags.as_deref().unwrap_or(&[0]));
        (0..runs).map(move |run| self.length - lags[run / (runs / lags.len())])
    }

    pub(crate) fn runs(&self, shape: &[usize]) -> usize {
        shape[..self.axis].iter().product()
    }

    pub(crate) fn layout(&self, shape: &Shape) -> Layout {
        Layout { shape: shape.clone(), ..Layout::dense(self.whole(shape)) }
    }

    /// Whether `layout` is all of the tensor in a buffer of `elements` that has this headroom.
    pub(crate) fn describes(&self, layout: &Layout, elements: usize) -> bool {
        layout.shape.get(self.axis) == Some(&self.items())
            && self.whole(&layout.shape).elements() == elements
            && self.runs(&layout.shape) * self.capacity * self.item == elements
            && layout.access() == self.layout(&layout.shape).access()
    }
}
