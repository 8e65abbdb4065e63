//! The WebAssembly module of the npm package. Only the TypeScript in `lib` calls it.

#![cfg(target_family = "wasm")]

mod console;
mod device;
mod kernel;
mod model;
mod session;
mod task;
mod tensor;

use js_sys::Function;
use wasm_bindgen::prelude::*;

/// What JavaScript sees as a value or as a thrown `Error`.
type Result<T> = std::result::Result<T, JsError>;

/// Sends messages to the console, and that of a panic to `on_panic`, just before the module traps.
#[wasm_bindgen]
pub fn start(
    #[wasm_bindgen(unchecked_param_type = "(message: string) => void")] on_panic: Function,
) {
    std::panic::set_hook(Box::new(move |panic| {
        drop(on_panic.call1(&JsValue::NULL, &panic.to_string().into()));
    }));
    console::install();
}
