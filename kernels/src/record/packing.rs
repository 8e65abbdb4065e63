//! Operands in the form that a shader reads fastest. A weight is rearranged as it is uploaded.

use std::sync::Arc;

use super::{Context, Tensor};
use crate::host::HostData;
use crate::ir::{Packed, Source};
use crate::types::{DataType, Layout, Result, ensure};

impl Context {
    /// Like [`contiguous`](Self::contiguous), but a weight is rearranged once, as it is uploaded.
    ///
    /// The result is only fit to be the input of a dispatch.
    pub(crate) fn packed(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if !tensor.layout.is_contiguous()
            && let Some(source) = tensor.packed_source()
        {
            return Tensor::dense(tensor.shape().clone(), tensor.dtype(), source);
        }
        self.contiguous(tensor)
    }

    /// Weights side by side along their last axis, joined as they are uploaded.
    ///
    /// `None` unless all are weights of one type, and vectors or matrices that fit together.
    pub(crate) fn packed_side_by_side(&self, tensors: &[&Tensor]) -> Option<Tensor> {
        let first = tensors.first().filter(|first| (1..=2).contains(&first.rank()))?;
        let last = first.rank() - 1;
        let mut shape = first.shape().with(last, 0);
        for &tensor in tensors {
            let fits = tensor.dtype() == first.dtype()
                && tensor.rank() == first.rank()
                && tensor.shape()[..last] == shape[..last];
            fits.then_some(())?;
            shape[last] += tensor.shape()[last];
        }
        let source = Packed::source(tensors.iter().map(|tensor| (&tensor.source, &tensor.layout)))?;
        let size = first.dtype().size_in_bytes(shape.elements())? as u64;
        let is_bindable = size < self.capabilities.binding_size;
        Tensor::dense(shape, first.dtype(), source).ok().filter(|_| is_bindable)
    }

    /// The bits of a `float64` tensor as `int64`, which a shader can read.
    pub(crate) fn float64_bits(&mut self, x: &Tensor) -> Result<Tensor> {
        if let Source::Device(_) = x.source {
            return Ok(Tensor::new(DataType::Int64, x.layout.clone(), x.source.clone()));
        }
        let data = self.dense_data(x)?;
        let bits = HostData::from_bytes(DataType::Int64, data.elements(), data.bytes().clone())?;
        Tensor::on_host(x.shape().clone(), bits)
    }

    /// A tensor of bytes as `uint32`, four to a word along its last axis.
    ///
    /// Like a [`packed`](Self::packed) tensor, it is only fit to be the input of a dispatch.
    pub(crate) fn words(&mut self, bytes: &Tensor) -> Result<Tensor> {
        let length = bytes.shape().last().copied().unwrap_or(1);
        let fits = bytes.dtype().bits() == Some(8) && length % 4 == 0;
        ensure!(fits, "the rows of {bytes:?} are no whole words");
        let mut layout = Layout::dense(bytes.shape().with(bytes.rank() - 1, length / 4));
        let source = match &bytes.source {
            Source::Host(_) => match bytes.packed_source() {
                Some(source) => source,
                None => {
                    let (count, data) = (layout.shape.elements(), self.dense_data(bytes)?);
                    let words = HostData::from_bytes(DataType::Uint32, count, data.bytes().clone());
                    Source::Host(Arc::new(words?))
                }
            },
            source if bytes.layout.is_contiguous() && bytes.layout.offset % 4 == 0 => {
                layout.offset = bytes.layout.offset / 4;
                source.clone()
            }
            _ => self.copy(bytes)?.source,
        };
        Ok(Tensor::new(DataType::Uint32, layout, source))
    }
}
