//! What a kernel computes on the host with: the values of its inputs, and tensors of its own values.

use std::sync::Arc;

use bytes::Bytes;

use super::{Context, Tensor};
use crate::host::{Element, HostData};
use crate::ir::Source;
use crate::types::{DataType, Result, Shape, ensure};

impl Context {
    /// The elements of a tensor in row-major order, converted to `T` as ONNX's Cast does.
    ///
    /// If the GPU computes them, the run waits for it: this fails, and the kernel is called again
    /// once they are read back. So read all inputs before any costly work, and pass the error on.
    /// Unless the tensor is a constant, the kernel is [called in every run](Self::call_in_every_run).
    pub fn values<T: Element>(&mut self, tensor: &Tensor) -> Result<Vec<T>> {
        let mut data = self.host_data(tensor)?;
        // A file or a caller may hold any byte as a `bool`, which a cast makes 0 or 1.
        if data.dtype() != T::DTYPE || T::DTYPE == DataType::Bool {
            data = data.cast(T::DTYPE)?;
        }
        let elements = data.bytes().chunks_exact(size_of::<T>());
        Ok(elements.map(bytemuck::checked::pod_read_unaligned).collect())
    }

    /// Like [`values`](Self::values), for a tensor of strings.
    pub fn strings(&mut self, tensor: &Tensor) -> Result<Vec<String>> {
        ensure!(tensor.dtype() == DataType::String, "expected strings, found {tensor:?}");
        Ok(self.host_data(tensor)?.strings().to_vec())
    }

    /// Like [`values`](Self::values), for elements of any other type, as ONNX lays them out.
    pub fn bytes(&mut self, tensor: &Tensor) -> Result<Vec<u8>> {
        ensure!(tensor.dtype() != DataType::String, "strings are not made of bytes");
        Ok(self.host_data(tensor)?.bytes().to_vec())
    }

    /// Keeps the plan of this run from being replayed, so that the next run calls the kernel again.
    pub fn call_in_every_run(&mut self) {
        self.is_for_one_run = true;
    }

    fn host_data(&mut self, tensor: &Tensor) -> Result<HostData> {
        self.is_for_one_run |= matches!(tensor.source, Source::Device(_));
        self.dense_data(tensor).map(Arc::unwrap_or_clone)
    }
}

impl Tensor {
    /// A tensor with these strings, in row-major order.
    pub fn from_strings(shape: impl Into<Shape>, strings: Vec<String>) -> Result<Self> {
        Self::on_host(shape.into(), HostData::from_strings(strings))
    }

    /// A tensor of little-endian elements. Those of less than a byte are packed, as in ONNX.
    pub fn from_bytes(dtype: DataType, shape: impl Into<Shape>, bytes: Vec<u8>) -> Result<Self> {
        let shape = shape.into();
        let data = HostData::from_bytes(dtype, shape.elements(), Bytes::from(bytes))?;
        Self::on_host(shape, data)
    }
}
