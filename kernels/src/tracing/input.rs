//! What a trace knows of the tensors that go into a run.

use crate::ir::{Buffer, Appending, Headroom, BufferId, Source};
use crate::record::{Context, Tensor};
use crate::types::{DataType, Result, Shape};

/// An input of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The sizes of its axes.
    pub shape: Shape,
    /// The type of its elements.
    pub dtype: DataType,
    /// Without any, it is dense.
    pub headroom: Option<Headroom>,
    /// What appending to it may do.
    pub appending: Appending,
}

impl Input {
    /// An ordinary tensor.
    pub fn dense(shape: Shape, dtype: DataType) -> Self {
        Self { shape, dtype, headroom: None, appending: Appending::Plain }
    }

    /// Gives it the next buffer of `cx`.
    pub(super) fn declare(&self, cx: &mut Context) -> Result<(BufferId, Tensor)> {
        let Self { ref shape, dtype, headroom, appending } = *self;
        let whole = headroom.map_or_else(|| shape.clone(), |headroom| headroom.whole(shape));
        let buffer = cx.add_buffer(Buffer { headroom, appending, ..Buffer::of(&whole, dtype)? });
        cx.note_input(shape);
        let source = Source::Device(buffer);
        let tensor = match headroom {
            _ if shape.elements() == 0 => Tensor::empty(whole, dtype)?,
            Some(headroom) => Tensor { dtype, layout: headroom.layout(shape), source },
            None => Tensor::dense(whole, dtype, source)?,
        };
        Ok((buffer, tensor))
    }
}
