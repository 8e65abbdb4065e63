//! `OrtApiBase` and `OrtApi`: the tables through which programs reach every function.

mod direct_ml;
mod ignored;
mod missing;
mod working;

use std::ffi::c_char;
use std::io::Write;
use std::ptr;
use std::sync::LazyLock;

use ort_sys::{OrtApi, OrtApiBase, OrtStatusPtr};

use crate::boundary::function;
use crate::log;
use crate::options::providers;

/// It adds one function to those that `ort-sys` knows.
const NEWEST_VERSION: u32 = 32;
const FIRST_VERSION_WITH_WEBGPU: u32 = 22;

pub static BASE: OrtApiBase = OrtApiBase { GetApi: api, GetVersionString: version };

#[repr(C)]
struct Table {
    api: OrtApi,
    /// On a 64-bit system the caller removes the arguments, so any may be passed.
    newest: unsafe extern "system" fn() -> OrtStatusPtr,
}

impl Table {
    fn new(knows_webgpu: bool) -> Self {
        let mut api = ort_sys::stub::api();
        missing::fill(&mut api);
        ignored::fill(&mut api);
        working::fill(&mut api);
        if !knows_webgpu {
            api.GetAvailableProviders =
                function!(GetAvailableProviders = providers::available::<false>);
        }
        Self { api, newest: function!(TheFunctionOfVersion32 missing) }
    }
}

/// Each version's table starts with the one before, so the newest serves all.
extern "system" fn api(version: u32) -> *const OrtApi {
    static OLD: LazyLock<Table> = LazyLock::new(|| Table::new(false));
    static NEW: LazyLock<Table> = LazyLock::new(|| Table::new(true));

    log::start();
    match version {
        1..FIRST_VERSION_WITH_WEBGPU => ptr::from_ref(&*OLD).cast(),
        FIRST_VERSION_WITH_WEBGPU..=NEWEST_VERSION => ptr::from_ref(&*NEW).cast(),
        _ => {
            let known = format_args!("opweave has the versions 1 to {NEWEST_VERSION}");
            _ = writeln!(std::io::stderr(), "{known} of ONNX Runtime's API, and not {version}");
            ptr::null()
        }
    }
}

extern "system" fn version() -> *const c_char {
    c"1.32.0".as_ptr()
}
