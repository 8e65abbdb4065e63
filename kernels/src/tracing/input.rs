//! What a trace knows of the tensors that go into a run.

use crate::ir::{Appending, Buffer, BufferId, Headroom, Source};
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
    pub(crate) fn declare(&self, cx: &mut Context) -> Result<(BufferId, Tensor)> {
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

#[cfg(test)]
mod tests {
    use crate::tracing::context;
    use crate::types::Capabilities;

    #[test]
    fn a_fixed_size_that_equals_the_batch_stays_exact() {
        let capacity = |input: &[usize], sizes: &[usize]| {
            let mut cx = context(Capabilities::BASELINE);
            cx.note_input(input);
            cx.capacity(sizes)
        };
        for batch in 5..=8 {
            assert_eq!(capacity(&[batch, 3, 224, 224], &[batch, 7, 7]), 8 * 7 * 7);
            assert_eq!(capacity(&[batch, 7], &[batch, 7]), 8 * 8);
        }
    }
}
