//! Futures that JavaScript polls.
//!
//! A trap, as when memory runs out, then reaches the caller. In wasm-bindgen's executor it would
//! leave a promise pending for ever.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};

use js_sys::Function;
use wasm_bindgen::prelude::*;

use crate::Result;

/// Work that waits for the GPU.
#[wasm_bindgen]
pub struct Task(Pin<Box<dyn Future<Output = Result<JsValue>>>>);

impl Task {
    pub fn new<T: Into<JsValue>>(work: impl Future<Output = Result<T>> + 'static) -> Self {
        Self(Box::pin(async { work.await.map(Into::into) }))
    }
}

#[wasm_bindgen]
impl Task {
    /// The result, or else `undefined` and a later call of `wake`.
    #[wasm_bindgen(unchecked_return_type = "unknown")]
    pub fn poll(
        &mut self,
        #[wasm_bindgen(unchecked_param_type = "() => void")] wake: Function,
    ) -> Result<JsValue> {
        let waker = Arc::new(Callback(wake)).into();
        match self.0.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => result,
            Poll::Pending => Ok(JsValue::UNDEFINED),
        }
    }
}

struct Callback(Function);

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        drop(self.0.call0(&JsValue::NULL));
    }
}
