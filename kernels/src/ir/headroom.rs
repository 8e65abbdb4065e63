//! Tensors that grow from run to run, as a language model's cache does.

use crate::types::{Layout, Shape};

/// Spare items behind a tensor's own along one axis, so that more can be appended in place.
///
/// The buffer is dense for the tensor's shape with `capacity` items along `axis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Headroom {
    /// The axis that grows.
    pub axis: usize,
    /// The items that the tensor has.
    pub length: usize,
    /// The items that the buffer holds, which are always more.
    pub capacity: usize,
}

impl Headroom {
    /// The shape that fills the buffer of a tensor of `shape`.
    pub fn whole(self, shape: &Shape) -> Shape {
        shape.with(self.axis, self.capacity)
    }

    /// How many runs of adjacent elements a tensor of `shape` has, and the elements of one item.
    pub fn split(self, shape: &[usize]) -> (usize, usize) {
        (shape[..self.axis].iter().product(), shape[self.axis + 1..].iter().product())
    }

    pub(crate) fn layout(self, shape: &Shape) -> Layout {
        Layout { shape: shape.clone(), ..Layout::dense(self.whole(shape)) }
    }

    /// Whether `layout` is all of the tensor in a buffer of `elements` that has this headroom.
    pub(crate) fn describes(self, layout: &Layout, elements: usize) -> bool {
        layout.shape.get(self.axis) == Some(&self.length)
            && self.whole(&layout.shape).elements() == elements
            && layout.access() == self.layout(&layout.shape).access()
    }
}
