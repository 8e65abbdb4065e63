//! The storage on the GPU that a trace numbers.

use super::Headroom;
use crate::types::{Axes, DataType, Result, Shape, ensure};

/// Names the storage of an input or of a step's result within one trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub(crate) u32);

impl BufferId {
    /// An input of every trace: four `uint32`. Two are random bits, which each run draws anew, and
    /// two count the session's earlier runs, the low word first.
    pub const ENTROPY: Self = Self(0);

    /// That of the input tensor at this position. They follow the entropy.
    pub fn input(position: usize) -> Self {
        Self(position as u32 + 1)
    }

    /// The one with this [`index`](Self::index).
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    /// The buffers of a trace are numbered from 0, in the order that they were made.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a buffer holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BufferSpec {
    /// The type of its elements.
    pub dtype: DataType,
    /// Their number.
    pub elements: usize,
    /// The part of them that its tensor leaves spare.
    pub headroom: Option<Headroom>,
    /// What appending to its tensor may do.
    pub appending: Appending,
}

impl BufferSpec {
    pub(crate) fn dense(dtype: DataType, elements: usize) -> Self {
        Self { dtype, elements, headroom: None, appending: Appending::Plain }
    }

    /// For a dense tensor, if shaders can index it.
    pub(crate) fn of(shape: &Shape, dtype: DataType) -> Result<Self> {
        let elements = shape.elements();
        let fits = i32::try_from(elements).is_ok();
        ensure!(fits, OutOfMemory, "a {dtype} tensor of shape {shape} is too large for a GPU");
        Ok(Self::dense(dtype, elements))
    }
}

/// What appending to the tensor in a buffer may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Appending {
    /// It makes an ordinary tensor.
    #[default]
    Plain,
    /// It copies to a buffer with headroom, if the size stays or the axis is one of these.
    Moves(Axes),
    /// Likewise, but an assumption about the data has just failed, so kernels read it instead.
    Measures(Axes),
    /// It fills the headroom, which this run alone may write.
    Claimed,
    /// It has happened: this is the memory of that input, with more items.
    Extends(BufferId),
}
