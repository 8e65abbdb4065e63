//! What a trace knows of the tensors that go into a run.

use crate::ir::{Appending, BufferId, BufferSpec, Headroom, Source};
use crate::record::{Context, Tensor};
use crate::types::{Axes, DataType, Result, Shape};

/// An input of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The sizes of its axes.
    pub shape: Shape,
    /// The type of its elements.
    pub dtype: DataType,
    /// The axes whose sizes the model leaves open. Tiles are chosen for the tops of their buckets.
    pub free_axes: Axes,
    /// Without any, it is dense.
    pub headroom: Option<Headroom>,
    /// What appending to it may do.
    pub appending: Appending,
}

impl Input {
    /// An ordinary tensor of a fixed shape.
    pub fn dense(shape: Shape, dtype: DataType) -> Self {
        Self {
            shape,
            dtype,
            free_axes: Axes::default(),
            headroom: None,
            appending: Appending::Plain,
        }
    }

    /// The sizes of its free axes.
    pub fn free_sizes(&self) -> impl Iterator<Item = usize> {
        let free = (0..self.shape.len()).filter(|&axis| self.free_axes.contains(axis));
        free.map(|axis| self.shape[axis])
    }

    /// Gives it the next buffer of `cx`.
    pub(crate) fn declare(&self, cx: &mut Context) -> Result<(BufferId, Tensor)> {
        let Self { dtype, free_axes, ref headroom, appending, .. } = *self;
        let shape = &cx.free_sizes.declare(&self.shape, free_axes);
        let whole = headroom.as_ref().map_or_else(|| shape.clone(), |own| own.whole(shape));
        let plain = BufferSpec::of(&whole, dtype)?;
        let buffer = cx.add_buffer(BufferSpec { headroom: headroom.clone(), appending, ..plain });
        let source = Source::Device(buffer);
        let tensor = match headroom {
            _ if shape.elements() == 0 => Tensor::empty(whole, dtype)?,
            Some(headroom) => Tensor::new(dtype, headroom.layout(shape), source),
            None => Tensor::dense(whole, dtype, source)?,
        };
        Ok((buffer, tensor))
    }
}
