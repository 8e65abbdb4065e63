//! The tensors that go into a run and come out of it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use opweave_kernels::{
    DataLocation, DataType, Element, Headroom, HostData, Result, Shape, bail, ensure, error, trace,
};

use crate::gpu::{Buffer, Device, Wait};
use crate::onnx;

/// An immutable array in row-major order, in host memory or on a GPU. Cloning shares the data.
#[derive(Clone)]
pub struct Tensor {
    shape: Shape,
    pub(crate) storage: Storage,
}

#[derive(Clone)]
pub(crate) enum Storage {
    /// Aligned for its type.
    Host(Arc<HostData>),
    Device {
        device: Device,
        buffer: Buffer,
        dtype: DataType,
        /// Without any, it is dense.
        headroom: Option<Headroom>,
    },
}

impl Tensor {
    /// Copies `values` into a tensor.
    pub fn from_slice<T: Element>(shape: impl AsRef<[usize]>, values: &[T]) -> Result<Self> {
        Self::from_vec(shape, values.to_vec())
    }

    /// Makes a tensor of `values`, without copying them.
    pub fn from_vec<T: Element>(shape: impl AsRef<[usize]>, values: Vec<T>) -> Result<Self> {
        let len = values.len();
        let data = HostData::from_bytes(T::DTYPE, len, Bytes::from_owner(Elements(values)))?;
        Self::on_host(shape.as_ref().into(), data.into())
    }

    /// Makes a tensor of strings.
    pub fn from_strings(shape: impl AsRef<[usize]>, strings: Vec<String>) -> Result<Self> {
        Self::on_host(shape.as_ref().into(), HostData::from_strings(strings).into())
    }

    /// Makes a tensor of little-endian elements, which are copied only if they are misaligned.
    ///
    /// Types of less than a byte are packed from the low bits up, as in ONNX.
    pub fn from_bytes(
        dtype: DataType,
        shape: impl AsRef<[usize]>,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Self> {
        let shape = Shape::from(shape.as_ref());
        let data = HostData::from_bytes(dtype, shape.elements(), Bytes::from_owner(bytes))?;
        Self::on_host(shape, data.into())
    }

    /// Makes a tensor in the memory of `device` whose bits are all clear. The host copies nothing.
    pub fn zeros_on(device: &Device, dtype: DataType, shape: impl AsRef<[usize]>) -> Result<Self> {
        ensure!(dtype.fits_gpu_buffer(), Unsupported, "a {dtype} tensor cannot live on a GPU");
        let shape = trace::checked_shape(shape.as_ref().into())?;
        let fits = i32::try_from(shape.elements()).is_ok();
        ensure!(fits, OutOfMemory, "a {dtype} tensor of shape {shape} is too large for a GPU");
        let buffer = device.gpu().zeros(dtype, shape.elements())?;
        Ok(Self::on_device(shape, dtype, device, buffer))
    }

    /// Parses a serialized ONNX `TensorProto`, such as a `.pb` file of a test case.
    pub fn from_onnx(bytes: &[u8]) -> Result<Self> {
        let (shape, data) = onnx::decode_tensor(bytes)?;
        Self::on_host(shape, data.into())
    }

    pub(crate) fn on_host(shape: Shape, data: Arc<HostData>) -> Result<Self> {
        let (needed, given) = (shape.elements(), data.elements());
        ensure!(needed == given, InvalidInput, "shape {shape} has {needed} elements, not {given}");
        let shape = trace::checked_shape(shape)?;
        Ok(Self { shape, storage: Storage::Host(aligned(data)?) })
    }

    pub(crate) fn on_device(
        shape: Shape,
        dtype: DataType,
        device: &Device,
        buffer: Buffer,
    ) -> Self {
        Self::new(shape, Storage::Device { device: device.clone(), buffer, dtype, headroom: None })
    }

    /// Its only element, without any axis.
    pub(crate) fn into_scalar(mut self) -> Self {
        if let Storage::Device { headroom, .. } = &mut self.storage {
            *headroom = None;
        }
        Self::new([].into(), self.storage)
    }

    pub(crate) fn new(shape: Shape, storage: Storage) -> Self {
        Self { shape, storage }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DataType {
        match &self.storage {
            Storage::Host(data) => data.dtype(),
            Storage::Device { dtype, .. } => *dtype,
        }
    }

    /// The sizes of the axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.elements()
    }

    /// Whether an axis has size 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the data is: [`DataLocation::Cpu`] or [`DataLocation::GpuBuffer`].
    pub fn location(&self) -> DataLocation {
        match self.storage {
            Storage::Host(_) => DataLocation::Cpu,
            Storage::Device { .. } => DataLocation::GpuBuffer,
        }
    }

    /// The elements of a host tensor of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        ensure!(
            self.dtype() == T::DTYPE,
            InvalidInput,
            "the tensor holds {}, not {}",
            self.dtype(),
            T::DTYPE
        );
        match self.as_bytes()? {
            [] => Ok(&[]),
            bytes => bytemuck::checked::try_cast_slice(bytes).map_err(|_| {
                error!(InvalidInput, "the tensor holds a bool that is neither 0 nor 1")
            }),
        }
    }

    /// The bytes of a host tensor, laid out as [`from_bytes`](Self::from_bytes) takes them.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        ensure!(self.dtype() != DataType::String, InvalidInput, "the tensor holds strings");
        Ok(self.host_data()?.bytes())
    }

    /// Like [`as_bytes`](Self::as_bytes), but owned. An output that is not shared is not copied.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        self.as_bytes()?;
        let data = self.host_data()?.clone();
        drop(self);
        Ok(Arc::unwrap_or_clone(data).into_bytes().into())
    }

    /// The elements of a tensor of strings.
    pub fn as_strings(&self) -> Result<&[String]> {
        ensure!(
            self.dtype() == DataType::String,
            InvalidInput,
            "the tensor holds {}, not strings",
            self.dtype()
        );
        Ok(self.host_data()?.strings())
    }

    /// Converts a host tensor as ONNX's Cast does: floats round, and integers truncate and wrap.
    pub fn cast(&self, dtype: DataType) -> Result<Self> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        Self::on_host(self.shape.clone(), self.host_data()?.cast(dtype)?.into())
    }

    /// The tensor in the memory of `device`, where any session of that device can take it.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let dtype = self.dtype();
        ensure!(dtype.fits_gpu_buffer(), Unsupported, "a {dtype} tensor cannot live on a GPU");
        match &self.storage {
            Storage::Host(data) => {
                Ok(Self::on_device(self.shape.clone(), dtype, device, device.gpu().upload(data)?))
            }
            Storage::Device { device: own, .. } if own == device => Ok(self.clone()),
            Storage::Device { .. } => bail!(InvalidInput, "the tensor is on another device"),
        }
    }

    /// The tensor in host memory.
    #[cfg(not(target_family = "wasm"))]
    pub fn to_host(&self) -> Result<Self> {
        pollster::block_on(self.download(Wait::Block))
    }

    /// Like [`to_host`](Self::to_host), without blocking.
    pub async fn to_host_async(&self) -> Result<Self> {
        self.download(Wait::Yield).await
    }

    async fn download(&self, wait: Wait) -> Result<Self> {
        let Some((device, buffer)) = self.dense_buffer()? else { return Ok(self.clone()) };
        let data = device.gpu().download(&buffer, self.dtype(), self.len(), wait).await?;
        Self::on_host(self.shape.clone(), data.into())
    }

    /// For a tensor on a device, a buffer that starts with its elements.
    pub(crate) fn dense_buffer(&self) -> Result<Option<(&Device, Buffer)>> {
        let Storage::Device { device, buffer, dtype, headroom } = &self.storage else {
            return Ok(None);
        };
        let compact = |headroom| device.gpu().compact(buffer, *dtype, &self.shape, headroom);
        Ok(Some((device, headroom.as_ref().map_or_else(|| Ok(buffer.clone()), compact)?)))
    }

    pub(crate) fn host_data(&self) -> Result<&Arc<HostData>> {
        match &self.storage {
            Storage::Host(data) => Ok(data),
            Storage::Device { .. } => {
                bail!(InvalidInput, "the tensor is on the GPU; call `to_host` first")
            }
        }
    }
}

struct Elements<T>(Vec<T>);

impl<T: Element> AsRef<[u8]> for Elements<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

fn aligned(data: Arc<HostData>) -> Result<Arc<HostData>> {
    let alignment = (data.dtype().bits().unwrap_or(8) / 8).clamp(1, 8);
    let bytes = data.bytes();
    if bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(alignment) {
        return Ok(data);
    }
    let words = Bytes::from_owner(Elements::<u64>(bytemuck::pod_collect_to_vec(bytes)));
    HostData::from_bytes(data.dtype(), data.elements(), words.slice(..bytes.len())).map(Arc::new)
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}{}, {})", self.dtype(), self.shape, self.location())
    }
}
