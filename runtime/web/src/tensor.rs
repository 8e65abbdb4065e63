//! Tensors in the module's memory or on the GPU.

use js_sys::Uint8Array;
use opweave::wgpu_31;
use wasm_bindgen::prelude::*;

use crate::Result;
use crate::device::Device;
use crate::model::copy_in;
use crate::task::Task;

/// An input or an output of a run.
#[wasm_bindgen]
pub struct Tensor(pub(crate) opweave::Tensor);

#[wasm_bindgen]
impl Tensor {
    /// Copies packed elements.
    #[wasm_bindgen(js_name = fromBytes)]
    pub fn from_bytes(dtype: &str, shape: &[usize], bytes: &Uint8Array) -> Result<Self> {
        Ok(Self(opweave::Tensor::from_bytes(dtype.parse()?, shape, copy_in(bytes)?)?))
    }

    /// Copies strings.
    #[wasm_bindgen(js_name = fromStrings)]
    pub fn from_strings(shape: &[usize], strings: Vec<String>) -> Result<Self> {
        Ok(Self(opweave::Tensor::from_strings(shape, strings)?))
    }

    /// A new tensor on the GPU.
    pub fn zeros(device: &Device, dtype: &str, shape: &[usize]) -> Result<Self> {
        Ok(Self(opweave::Tensor::zeros_on(&device.0, dtype.parse()?, shape)?))
    }

    /// Another handle on the same data, for a call that consumes one.
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    /// The name of its data type.
    pub fn dtype(&self) -> String {
        self.0.dtype().to_string()
    }

    /// The sizes of its axes.
    pub fn shape(&self) -> Vec<usize> {
        self.0.shape().to_vec()
    }

    /// The name of its location.
    pub fn location(&self) -> String {
        self.0.location().to_string()
    }

    /// A copy of a host tensor's packed elements.
    pub fn bytes(&self) -> Result<Uint8Array> {
        Ok(self.0.as_bytes()?.into())
    }

    /// A copy of its strings.
    pub fn strings(&self) -> Result<Vec<String>> {
        Ok(self.0.as_strings()?.to_vec())
    }

    /// The buffer of a tensor on the GPU, which lasts as long as this handle.
    #[wasm_bindgen(unchecked_return_type = "GPUBuffer")]
    pub fn buffer(&mut self) -> Result<JsValue> {
        Ok(wgpu_31::borrow_buffer(&mut self.0)?.as_webgpu().cloned().into())
    }

    /// Gives a `Tensor` in host memory.
    pub fn download(&self) -> Task {
        let tensor = self.0.clone();
        Task::new(async move { Ok(Self(tensor.to_host_async().await?)) })
    }
}
