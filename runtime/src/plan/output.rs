//! The outputs of a plan.

use std::sync::Arc;

use opweave_kernels::trace::{self, BufferSpec, Stored};
use opweave_kernels::{BufferId, Context, Result, Shape, Tensor, Value};

use crate::graph::Limits;

/// An output whose tensors have storage of their own.
#[derive(Clone)]
pub(crate) enum Output {
    Tensor((Shape, Stored)),
    Sequence(Vec<(Shape, Stored)>),
    None,
}

/// Gives the tensors of an output storage of their own.
pub(super) fn settle(
    cx: &mut Context,
    value: &Value,
    on_device: bool,
    limits: &Limits,
) -> Result<Value> {
    let mut settle = |x: &Tensor| {
        limits.check_tensor(x.dtype(), x.shape())?;
        trace::settle(cx, x, on_device)
    };
    Ok(match value {
        Value::None => Value::None,
        Value::Tensor(tensor) => settle(tensor)?.into(),
        Value::Sequence(tensors) => {
            Arc::new(tensors.iter().map(settle).collect::<Result<Vec<_>>>()?).into()
        }
    })
}

impl Output {
    /// Of a value that has been [settled](settle).
    pub(super) fn of(value: &Value, buffers: &[BufferSpec]) -> Result<Self> {
        let item = |x: &Tensor| Ok((x.shape().clone(), Stored::of(x, buffers)?));
        Ok(match value {
            Value::None => Self::None,
            Value::Tensor(tensor) => Self::Tensor(item(tensor)?),
            Value::Sequence(tensors) => {
                Self::Sequence(tensors.iter().map(item).collect::<Result<_>>()?)
            }
        })
    }

    /// The buffers that its tensors are in.
    pub(super) fn buffers(&self) -> impl Iterator<Item = BufferId> {
        let items = match self {
            Self::Tensor(item) => std::slice::from_ref(item),
            Self::Sequence(items) => items,
            Self::None => &[],
        };
        items.iter().filter_map(|(_, stored)| match stored {
            Stored::Device(buffer, ..) => Some(*buffer),
            Stored::Host(_) => None,
        })
    }
}
