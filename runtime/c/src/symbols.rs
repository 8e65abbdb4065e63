//! The symbols that the library exports: ONNX Runtime's, and those of `opweave.h`.
//!
//! They have no version, so they satisfy a program that was linked against any.

use std::ffi::{c_char, c_int};

use ort_sys::{OrtApiBase, OrtSession, OrtSessionOptions, OrtStatusPtr};

use crate::boundary::export;
use crate::options::devices::Adapter;
use crate::options::providers::{self, append_on, append_plain};
use crate::session::Session;
use crate::table;

#[unsafe(no_mangle)]
extern "system" fn OrtGetApiBase() -> *const OrtApiBase {
    &table::BASE
}

type Options = *mut OrtSessionOptions;
type Status = OrtStatusPtr;

export! {
    fn OrtSessionOptionsAppendExecutionProvider_CPU(to: Options, arena: c_int) -> Status {
        = |to, _: c_int| append_plain(to, "CPU")
    }
    fn OrtSessionOptionsAppendExecutionProvider_CUDA(to: Options, id: c_int) -> Status {
        = |to, id| append_on(to, "CUDA", id)
    }
    fn OrtSessionOptionsAppendExecutionProvider_CoreML(to: Options, flags: u32) -> Status {
        = |to, _: u32| append_plain(to, "CoreML")
    }
    fn OrtSessionOptionsAppendExecutionProvider_DML(to: Options, id: c_int) -> Status {
        = |to, id| append_on(to, "Dml", id)
    }
    fn OrtSessionOptionsAppendExecutionProvider_Dnnl(to: Options, arena: c_int) -> Status {
        = |to, _: c_int| append_plain(to, "Dnnl")
    }
    fn OrtSessionOptionsAppendExecutionProvider_MIGraphX(to: Options, id: c_int) -> Status {
        = |to, id| append_on(to, "MIGraphX", id)
    }
    fn OrtSessionOptionsAppendExecutionProvider_Nnapi(to: Options, flags: u32) -> Status {
        = |to, _: u32| append_plain(to, "Nnapi")
    }
    fn OrtSessionOptionsAppendExecutionProvider_OpenVINO(to: Options, on: *const c_char) -> Status {
        = |to, _: Option<&str>| append_plain(to, "OpenVINO")
    }
    fn OrtSessionOptionsAppendExecutionProvider_ROCM(to: Options, id: c_int) -> Status {
        = |to, id| append_on(to, "ROCM", id)
    }
    fn OrtSessionOptionsAppendExecutionProvider_Tensorrt(to: Options, id: c_int) -> Status {
        = |to, id| append_on(to, "Tensorrt", id)
    }

    fn opweave_adapter_count() -> usize { = Adapter::count }
    fn opweave_adapter_at(index: usize, out: *mut *const Adapter) -> Status { -> Adapter::at }
    fn opweave_adapter_get_name(adapter: *const Adapter) -> *const c_char { = Adapter::name }
    fn opweave_adapter_get_backend(adapter: *const Adapter) -> *const c_char { = Adapter::backend }
    fn opweave_adapter_get_driver(adapter: *const Adapter) -> *const c_char { = Adapter::driver }
    fn opweave_adapter_get_kind(adapter: *const Adapter) -> c_int { = Adapter::kind }
    fn opweave_adapter_get_tier(adapter: *const Adapter) -> c_int { = Adapter::tier }
    fn opweave_use_adapter(to: Options, wanted: *const c_char) -> Status {
        = providers::use_adapter
    }
    fn opweave_cap_tier(to: Options, tier: c_int) -> Status { = providers::cap_tier }
    fn opweave_session_adapter(session: *const OrtSession, out: *mut *const Adapter) -> Status {
        -> Session::adapter
    }
    fn opweave_session_tier(session: *const OrtSession, out: *mut c_int) -> Status {
        -> Session::tier
    }
}
