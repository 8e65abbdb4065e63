//! A model that is ready to run.

use std::time::Instant;

use opweave::{RunOptions, Value};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;

use crate::device::Device;
use crate::error::call_runtime;
use crate::fork::Unforked;
use crate::interrupt::Watch;
use crate::model::Model;
use crate::value::{value_from_python, value_to_python};

#[pyclass(frozen, module = "opweave._native")]
pub struct Session(Unforked<opweave::Session>);

#[pymethods]
impl Session {
    #[new]
    fn build(
        py: Python<'_>,
        model: &Model,
        device: &Device,
        optimize: bool,
        float16_products: bool,
    ) -> PyResult<Self> {
        let builder = opweave::Session::builder()
            .device(device.0.get()?.clone())
            .optimize(optimize)
            .float16_products(float16_products);
        let session = call_runtime(py, || builder.build(model.0.clone()))?;
        Ok(Self(Unforked::new(session)))
    }

    /// Returns the named outputs in order, or all of them if there are no names.
    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: &Bound<'py, PyDict>,
        outputs: Vec<String>,
        keep_on_device: Vec<String>,
        run_options: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (session, inputs) = (self.0.get()?, named_values(inputs)?);
        let watch = Watch::start(py, run_options)?;
        let mut options = RunOptions::new().cancel_when({
            let watch = watch.clone();
            move || watch.is_interrupted()
        });
        if !outputs.is_empty() {
            options = options.outputs(outputs);
        }
        let options = keep_on_device.into_iter().fold(options, RunOptions::keep_on_device);
        let outputs = call_runtime(py, || session.run_with(borrowed(&inputs), &options));
        watch.finish(py)?;
        outputs?.into_iter().map(|(_, value)| value_to_python(py, value)).collect()
    }

    /// The seconds that a run takes a Rust caller: the baseline of `benches/overhead.py`.
    fn time_run(&self, py: Python<'_>, inputs: &Bound<'_, PyDict>) -> PyResult<f64> {
        let (session, inputs) = (self.0.get()?, named_values(inputs)?);
        call_runtime(py, || {
            let start = Instant::now();
            // Freeing the outputs counts, as it does in Python.
            drop(session.run(borrowed(&inputs))?);
            Ok(start.elapsed().as_secs_f64())
        })
    }
}

fn named_values(inputs: &Bound<'_, PyDict>) -> PyResult<Vec<(PyBackedStr, Value)>> {
    inputs.iter().map(|(name, value)| Ok((name.extract()?, value_from_python(&value)?))).collect()
}

/// The inputs outlive the run, so that their Python objects are released with the GIL held.
fn borrowed(inputs: &[(PyBackedStr, Value)]) -> impl Iterator<Item = (&str, Value)> {
    inputs.iter().map(|(name, value)| (&**name, value.clone()))
}
