//! GPUs, and the tensors that live on them.

use std::collections::BTreeMap;

use opweave::ort::ProviderOptions;
use opweave::{ErrorKind, Tensor};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::call_runtime;
use crate::fork::{Unforked, claim_driver};
use crate::host_tensor::{host_tensor_from_python, host_tensor_to_python};

#[pyclass(frozen, module = "opweave._native")]
pub struct Device(pub Unforked<opweave::Device>);

#[pymethods]
impl Device {
    /// The device that a provider's options ask for.
    #[new]
    fn open(py: Python<'_>, options: BTreeMap<String, String>) -> PyResult<Self> {
        claim_driver()?;
        let device = call_runtime(py, || ProviderOptions::parse(options)?.open())?;
        Ok(Self(Unforked::new(device)))
    }

    fn __eq__(&self, other: &Self) -> PyResult<bool> {
        Ok(self.0.get()? == other.0.get()?)
    }

    #[getter]
    fn adapter(&self) -> PyResult<&str> {
        Ok(self.0.get()?.adapter().name())
    }

    #[getter]
    fn kind(&self) -> PyResult<&str> {
        Ok(self.0.get()?.adapter().kind().as_str())
    }

    #[getter]
    fn backend(&self) -> PyResult<&str> {
        Ok(self.0.get()?.adapter().backend())
    }

    #[getter]
    fn driver(&self) -> PyResult<&str> {
        Ok(self.0.get()?.adapter().driver())
    }

    #[getter]
    fn tier(&self) -> PyResult<String> {
        Ok(self.0.get()?.tier().to_string())
    }

    #[getter]
    fn has_f64(&self) -> PyResult<bool> {
        Ok(self.0.get()?.adapter().has_f64())
    }

    fn pipelines_created(&self) -> PyResult<u64> {
        Ok(self.0.get()?.statistics().pipelines_created())
    }

    fn buffers_created(&self) -> PyResult<u64> {
        Ok(self.0.get()?.statistics().buffers_created())
    }

    /// Whether the device has been lost, which shows in that it takes no data.
    fn is_lost(&self, py: Python<'_>) -> PyResult<bool> {
        let device = self.0.get()?;
        call_runtime(py, || {
            let uploaded = Tensor::from_slice([1], &[0_u32])?.to_device(device);
            Ok(uploaded.is_err_and(|error| error.kind() == ErrorKind::Device))
        })
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        let device = self.0.get()?;
        call_runtime(py, || device.synchronize())
    }

    fn upload(&self, py: Python<'_>, tensor: &Bound<'_, PyAny>) -> PyResult<DeviceTensor> {
        let (device, tensor) = (self.0.get()?, host_tensor_from_python(tensor)?);
        call_runtime(py, || tensor.to_device(device)).map(DeviceTensor::new)
    }
}

/// The name, backend and kind of each adapter, in the order of their numbers.
#[pyfunction]
pub fn adapters(py: Python<'_>) -> PyResult<Vec<(String, String, &'static str)>> {
    claim_driver()?;
    let describe = |adapter: &opweave::Adapter| {
        (adapter.name().to_owned(), adapter.backend().to_owned(), adapter.kind().as_str())
    };
    call_runtime(py, || Ok(opweave::Device::adapters().iter().map(describe).collect()))
}

#[pyclass(frozen, module = "opweave._native")]
pub struct DeviceTensor(pub Unforked<Tensor>);

impl DeviceTensor {
    pub fn new(tensor: Tensor) -> Self {
        Self(Unforked::new(tensor))
    }
}

#[pymethods]
impl DeviceTensor {
    #[getter]
    fn element_type(&self) -> PyResult<i32> {
        Ok(self.0.get()?.dtype().number())
    }

    #[getter]
    fn shape(&self) -> PyResult<&[usize]> {
        Ok(self.0.get()?.shape())
    }

    fn download<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let tensor = self.0.get()?;
        host_tensor_to_python(py, call_runtime(py, || tensor.to_host())?)
    }
}
