//! `OrtEnv`, which here only directs the log, and the objects that hold nothing at all.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;

use opweave::LogLevel;
use ort_sys::{OrtArenaCfg, OrtEnv, OrtEnvCreationOptions, OrtLoggingFunction};
use ort_sys::{OrtPrepackedWeightsContainer, OrtThreadingOptions};

use crate::boundary::{Array, FromC, Names, Opaque, Result};
use crate::log::{self, Callback};

pub struct Environment {
    _callback: Option<Arc<Callback>>,
}

impl Opaque<OrtEnv> for Environment {}

impl Environment {
    pub fn create(level: c_int, _log_id: Option<&CStr>) -> Result<Box<Self>> {
        let environment = Box::new(Self { _callback: None });
        environment.set_log_level(level)?;
        Ok(environment)
    }

    pub fn with_logger(
        function: OrtLoggingFunction,
        parameter: *mut c_void,
        level: c_int,
        log_id: Option<&CStr>,
    ) -> Result<Box<Self>> {
        let mut environment = Self::create(level, log_id)?;
        let callback = Callback { function, parameter, log_id: log_id.unwrap_or_default().into() };
        log::send_to(environment._callback.insert(Arc::new(callback)));
        Ok(environment)
    }

    pub fn with_threads(level: c_int, log_id: Option<&CStr>, _: &Inert) -> Result<Box<Self>> {
        Self::create(level, log_id)
    }

    pub fn with_logger_and_threads(
        function: OrtLoggingFunction,
        parameter: *mut c_void,
        level: c_int,
        log_id: Option<&CStr>,
        _: &Inert,
    ) -> Result<Box<Self>> {
        Self::with_logger(function, parameter, level, log_id)
    }

    pub fn with_options(options: Array<OrtEnvCreationOptions>) -> Result<Box<Self>> {
        let options = &options.slice(1)?[0];
        let (level, parameter) = (options.logging_severity_level, options.custom_logging_param);
        // SAFETY: a field is under the same contract as an argument.
        let log_id = unsafe { FromC::from_c(options.log_id) }?;
        match options.custom_logging_function {
            Some(function) => Self::with_logger(function, parameter, level, log_id),
            None => Self::create(level, log_id),
        }
    }

    pub fn set_log_level(&self, level: c_int) -> Result<()> {
        log::set_level(LogLevel::try_from(i64::from(level))?);
        Ok(())
    }
}

pub fn build_info() -> &'static CStr {
    const INFO: &str = concat!("ORT Build Info: opweave ", env!("CARGO_PKG_VERSION"), "\0");
    CStr::from_bytes_with_nul(INFO.as_bytes()).unwrap_or_default()
}

/// Settings of threads and arenas, which opweave has no use for.
pub struct Inert {
    /// Gives each one an address of its own.
    _byte: u8,
}

impl Opaque<OrtArenaCfg> for Inert {}
impl Opaque<OrtPrepackedWeightsContainer> for Inert {}
impl Opaque<OrtThreadingOptions> for Inert {}

impl Inert {
    pub fn create() -> Box<Self> {
        Box::new(Self { _byte: 0 })
    }

    pub fn arena(_: usize, _: c_int, _: c_int, _: c_int) -> Box<Self> {
        Self::create()
    }

    pub fn arena_by_keys(_: Names, _: Array<usize>, _: usize) -> Box<Self> {
        Self::create()
    }
}
