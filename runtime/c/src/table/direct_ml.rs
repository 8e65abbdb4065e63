//! `OrtDmlApi`, through which programs for Windows ask for DirectML.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use ort_sys::{OrtDmlApi, OrtDmlDeviceOptions};

use crate::boundary::{Array, Result, function, require};
use crate::options::providers::{append_on, append_plain};

/// No object of Direct3D is shared with the program.
static TABLE: LazyLock<OrtDmlApi> = LazyLock::new(|| OrtDmlApi {
    SessionOptionsAppendExecutionProvider_DML: function!(
        SessionOptionsAppendExecutionProvider_DML = |to, id| append_on(to, "Dml", id)
    ),
    SessionOptionsAppendExecutionProvider_DML1: function!(
        SessionOptionsAppendExecutionProvider_DML1 =
            |to, _: *mut c_void, _: *mut c_void| append_plain(to, "Dml")
    ),
    SessionOptionsAppendExecutionProvider_DML2: function!(
        SessionOptionsAppendExecutionProvider_DML2 =
            |to, _: Array<OrtDmlDeviceOptions>| append_plain(to, "Dml")
    ),
    CreateGPUAllocationFromD3DResource: function!(CreateGPUAllocationFromD3DResource missing),
    FreeGPUAllocation: function!(FreeGPUAllocation missing),
    GetD3D12ResourceFromAllocation: function!(GetD3D12ResourceFromAllocation missing),
    GetDMLDevice: function!(GetDMLDevice missing),
    GetDMLCommandQueue: function!(GetDMLCommandQueue missing),
});

/// As in ONNX Runtime, no other provider has a table.
pub fn provider_api(provider: &str, _version: u32) -> Result<*const c_void> {
    require!(provider == "DML", "the provider {provider:?} has no functions of its own");
    Ok(ptr::from_ref(&*TABLE).cast())
}
