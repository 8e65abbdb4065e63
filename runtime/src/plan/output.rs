//! The outputs of a plan.

use std::sync::Arc;

use opweave_kernels::trace::{self, BufferSpec, Stored};
use opweave_kernels::{BufferId, Context, Keyed, Keying, Result, Shape, Tensor, Value};

use crate::graph::Limits;

/// An output whose tensors have storage of their own.
#[derive(Clone)]
pub(crate) enum Output {
    Tensor((Shape, Stored)),
    Sequence(Vec<(Shape, Stored)>),
    Keyed(Keying, Box<[(Shape, Stored); 2]>),
    None,
}

/// Gives the tensors of an output storage of their own.
pub(super) fn settle(
    cx: &mut Context,
    value: &Value,
    on_device: bool,
    limits: &Limits,
) -> Result<Value> {
    let on_device = on_device && !matches!(value, Value::Keyed(_));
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
        Value::Keyed(Keyed { keying, parts }) => {
            Keyed::new(*keying, settle(&parts[0])?, settle(&parts[1])?).into()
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
            Value::Keyed(Keyed { keying, parts }) => {
                Self::Keyed(*keying, Box::new([item(&parts[0])?, item(&parts[1])?]))
            }
        })
    }

    /// Whether it can stay on the device. Keys meet their values on the host.
    pub(super) fn can_stay(&self) -> bool {
        let fits = |(_, stored): &(Shape, Stored)| match stored {
            Stored::Device(_, dtype, _) => dtype.fits_gpu_buffer(),
            Stored::Host(_) => true,
        };
        !matches!(self, Self::Keyed(..)) && self.items().iter().all(fits)
    }

    /// The buffers that its tensors are in.
    pub(super) fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.items().iter().filter_map(|(_, stored)| match stored {
            Stored::Device(buffer, ..) => Some(*buffer),
            Stored::Host(_) => None,
        })
    }

    pub(super) fn host_bytes(&self) -> usize {
        let bytes = |(_, stored): &(Shape, Stored)| match stored {
            Stored::Device(..) => 0,
            Stored::Host(data) => data.computed_bytes(),
        };
        self.items().iter().map(bytes).sum::<usize>() + size_of_val(self.items())
    }

    fn items(&self) -> &[(Shape, Stored)] {
        match self {
            Self::Tensor(item) => std::slice::from_ref(item),
            Self::Sequence(items) => items,
            Self::Keyed(_, parts) => &**parts,
            Self::None => &[],
        }
    }
}
