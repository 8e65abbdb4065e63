//! `opweave._native`: the runtime's types, as the Python package uses them.
//!
//! This module is private to the package. ONNX Runtime's interface is written in Python on top of
//! it, and `opweave/_native.pyi` states its signatures.

mod binding;
mod check;
mod command;
mod config;
mod device;
mod error;
mod fork;
mod generate;
mod generated;
mod host_tensor;
mod interrupt;
mod kernel;
mod map;
mod model;
mod session;
mod source;
mod value;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    use opweave::LogLevel;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        binding::Binding,
        command::run_command,
        config::{Config, check_provider_options, releases_memory},
        device::{Device, DeviceTensor, adapters},
        fork::after_fork,
        generate::{Generator, Stream},
        kernel::Kernel,
        model::Model,
        session::Session,
        source::Source,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        opweave::log_to_stderr(LogLevel::Warning);
        Ok(())
    }

    #[pyfunction]
    fn set_log_level(level: i64) -> PyResult<()> {
        opweave::log_to_stderr(level.try_into().map_err(crate::error::invalid_argument)?);
        Ok(())
    }
}
