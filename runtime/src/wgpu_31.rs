//! Shares a device and its buffers with your own wgpu 31 code, with no copy through the host.
//!
//! Work on one queue runs in order, so a buffer that you wrote in an earlier submission is ready
//! for a run, and a run's output is ready for your next submission.

use opweave_kernels::{DataType, Result, Shape, bail, ensure, padded_size};
pub use wgpu;

use crate::gpu::{Buffer, Device};
use crate::tensor::Tensor;

/// Runs sessions on your device. It needs at least WebGPU's default limits, and no feature.
pub fn device(device: wgpu::Device, queue: wgpu::Queue) -> Device {
    Device::adopt(device, queue)
}

/// The device and the queue behind `device`.
pub fn handles(device: &Device) -> (&wgpu::Device, &wgpu::Queue) {
    device.gpu().handles()
}

/// The size that a buffer needs to hold a tensor: its elements, padded to four and to 16 bytes.
pub fn buffer_size(dtype: DataType, shape: &[usize]) -> u64 {
    padded_size(dtype, Shape::from(shape).elements())
}

/// A tensor whose elements are the start of `buffer`, in row-major order. Runs only read it.
///
/// The buffer must belong to `device`, have the usages `STORAGE` and `COPY_SRC`, and be at least
/// [`buffer_size`] long.
pub fn tensor(
    device: &Device,
    buffer: wgpu::Buffer,
    dtype: DataType,
    shape: &[usize],
) -> Result<Tensor> {
    let shape = Shape::from(shape);
    ensure!(dtype.fits_gpu_buffer(), Unsupported, "a {dtype} tensor cannot live on a GPU");
    let (needed, size) = (buffer_size(dtype, &shape), buffer.size());
    ensure!(
        size >= needed,
        InvalidInput,
        "{dtype}{shape} needs a buffer of {needed} bytes, not {size}"
    );
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    ensure!(
        buffer.usage().contains(usage),
        InvalidInput,
        "the buffer needs the usages STORAGE and COPY_SRC"
    );
    Ok(Tensor::on_device(shape, dtype, device, Buffer::import(device.gpu(), buffer)))
}

/// The buffer of a tensor on the GPU, which starts with its elements in row-major order.
///
/// An output's buffer has the usages `STORAGE`, `COPY_SRC` and `COPY_DST`, and no later run writes it.
/// One that is larger than a storage binding lies in several buffers, and gives an error.
/// A cache with room to grow is copied first.
///
/// Outside a browser it waits for the GPU, to make sure that the tensor's run has finished.
pub fn buffer(tensor: &Tensor) -> Result<wgpu::Buffer> {
    let (_device, buffer) = single_buffer(tensor)?;
    #[cfg(not(target_family = "wasm"))]
    _device.synchronize()?;
    Ok(buffer.export())
}

/// Like [`buffer`], but valid only while `tensor` exists. It serves the npm package.
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub fn borrow_buffer(tensor: &mut Tensor) -> Result<wgpu::Buffer> {
    let (device, buffer) = single_buffer(tensor)?;
    let raw = buffer.raw().clone();
    *tensor = Tensor::on_device(tensor.shape().into(), tensor.dtype(), device, buffer);
    Ok(raw)
}

fn single_buffer(tensor: &Tensor) -> Result<(&Device, Buffer)> {
    let Some((device, buffer)) = tensor.dense_buffer()? else {
        bail!(InvalidInput, "the tensor is in host memory; see `RunOptions::keep_on_device`")
    };
    ensure!(
        buffer_size(tensor.dtype(), tensor.shape()) <= buffer.raw().size(),
        Unsupported,
        "{tensor:?} lies in {} buffers, as it is larger than a binding",
        buffer.pages().len()
    );
    Ok((device, buffer))
}
