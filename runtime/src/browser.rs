//! What the npm package needs beyond the public API. It may change in any release.

use opweave_kernels::{DataType, Result, Shape, ensure, trace};

use crate::gpu::Device;
use crate::tensor::Tensor;

/// A new tensor on the GPU. wgpu cannot wrap a page's `GPUBuffer`, so that is copied into one.
pub fn zeros(device: &Device, dtype: DataType, shape: &[usize]) -> Result<Tensor> {
    ensure!(dtype.fits_gpu_buffer(), Unsupported, "a {dtype} tensor cannot live on a GPU");
    let shape = trace::checked_shape(Shape::from(shape))?;
    let buffer = device.gpu().zeros(dtype, shape.elements());
    Ok(Tensor::on_device(shape, dtype, device, buffer))
}
