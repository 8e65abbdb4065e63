//! The GPU that a page's sessions share.

use opweave::wgpu_31;
use wasm_bindgen::prelude::*;

use crate::task::Task;

/// An open GPU.
#[wasm_bindgen]
pub struct Device(pub(crate) opweave::Device);

#[wasm_bindgen]
impl Device {
    /// Gives a `Device` on the browser's fastest adapter.
    pub fn open() -> Task {
        Task::new(async { Ok(Self(opweave::Device::builder().open_async().await?)) })
    }

    /// The browser's own object.
    #[wasm_bindgen(unchecked_return_type = "GPUDevice")]
    pub fn raw(&self) -> JsValue {
        wgpu_31::handles(&self.0).0.as_webgpu().cloned().into()
    }
}
