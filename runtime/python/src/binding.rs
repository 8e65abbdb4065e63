//! IO binding, over the package's own values.

use std::sync::Arc;

use opweave::ort::{self, Destination, Handle, Reading};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBool, PyList};

use crate::error::exception;

#[pyclass(module = "opweave._native")]
pub struct Binding(ort::Binding<Object>);

#[pymethods]
impl Binding {
    #[new]
    fn new(copies_inputs: bool) -> Self {
        Self(ort::Binding::new(if copies_inputs { Reading::WhenBound } else { Reading::AtEachRun }))
    }

    fn bind_input(&mut self, name: String, value: Bound<'_, PyAny>) -> PyResult<()> {
        self.0.bind_input(name, value.into()).map_err(|failure| failure.0)
    }

    /// The destination is an `OrtValue`, or whether a new one stays on the GPU.
    fn bind_output(&mut self, name: String, destination: Bound<'_, PyAny>) {
        let destination = match destination.cast::<PyBool>().map(|flag| flag.is_true()).ok() {
            Some(true) => Destination::Device,
            Some(false) => Destination::Host,
            None => Destination::Value(destination.into()),
        };
        self.0.bind_output(name, destination);
    }

    fn clear_inputs(&mut self) {
        self.0.clear_inputs();
    }

    fn clear_outputs(&mut self) {
        self.0.clear_outputs();
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.0.outputs().iter().map(|output| &*output.0))
    }

    /// `runner` is the method `Runner._run_to_values`.
    fn run(&mut self, runner: &Bound<'_, PyAny>, options: &Bound<'_, PyAny>) -> PyResult<()> {
        let result = self.0.run(|inputs, names, on_device| {
            let feed = inputs.iter().map(|(name, value)| (name, &*value.0));
            let feed = feed.into_py_dict(runner.py())?;
            let outputs = runner.call1((names, feed, options, on_device))?;
            outputs.try_iter()?.map(|output| Ok(output?.into())).collect()
        });
        result.map_err(|failure| failure.0)
    }
}

/// An `OrtValue`, or anything else that a run takes.
#[derive(Clone)]
struct Object(Arc<Py<PyAny>>);

impl From<Bound<'_, PyAny>> for Object {
    fn from(object: Bound<'_, PyAny>) -> Self {
        Self(Arc::new(object.unbind()))
    }
}

impl Handle for Object {
    type Error = Failure;

    fn snapshot(&self) -> Result<Self, Failure> {
        Python::attach(|py| {
            Ok(handles(py)?.call_method1(intern!(py, "snapshot"), (&*self.0,))?.into())
        })
    }

    fn is_on_device(&self) -> Result<bool, Failure> {
        Python::attach(|py| {
            Ok(handles(py)?.call_method1(intern!(py, "is_on_device"), (&*self.0,))?.is_truthy()?)
        })
    }

    fn fill(&self, name: &str, output: &Self) -> Result<(), Failure> {
        Python::attach(|py| {
            handles(py)?.call_method1(intern!(py, "fill"), (&*self.0, name, &*output.0))?;
            Ok(())
        })
    }
}

fn handles(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let import = || py.import("opweave._binding.handles").map(Bound::unbind);
    Ok(MODULE.get_or_try_init(py, import)?.bind(py))
}

struct Failure(PyErr);

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<opweave::Error> for Failure {
    fn from(error: opweave::Error) -> Self {
        Self(exception(error))
    }
}
