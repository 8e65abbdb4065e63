//! The `opweave` command, which shares this module's copy of the runtime.

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs a command line, and tells whether it succeeded.
#[pyfunction]
pub fn run_command(py: Python<'_>, args: Vec<OsString>) -> bool {
    py.detach(|| opweave_cli::main(args) == ExitCode::SUCCESS)
}
