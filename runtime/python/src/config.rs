//! The config entries of sessions and runs, and the options of providers.

use std::collections::BTreeMap;

use opweave::ort;
use pyo3::prelude::*;

use crate::error::exception;

type Entries = BTreeMap<String, String>;

#[pyclass(frozen, module = "opweave._native")]
pub struct Config(pub ort::Config);

#[pymethods]
impl Config {
    #[new]
    fn parse(entries: Entries) -> PyResult<Self> {
        ort::Config::parse(entries).map(Self).map_err(exception)
    }

    fn warnings(&self) -> &[String] {
        self.0.warnings()
    }
}

#[pyfunction]
pub fn check_provider_options(options: Entries) -> PyResult<()> {
    ort::ProviderOptions::parse(options).map(drop).map_err(exception)
}

/// Whether a run with these entries releases its session's memory.
#[pyfunction]
pub fn releases_memory(entries: Entries) -> PyResult<bool> {
    Ok(ort::RunConfig::parse(entries).map_err(exception)?.releases_memory())
}
