//! The references of a check that Python names, or is itself.

use std::sync::Arc;

use opweave::check::{External, Reference};
use opweave::{Error, ErrorKind, Value};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{invalid_argument, raised};
use crate::value::{value_from_python, value_to_python};

/// Of a name, or of a function that runs a node in ONNX Runtime.
pub fn reference(chosen: &Bound<'_, PyAny>) -> PyResult<Reference> {
    match chosen.extract::<String>() {
        Ok(name) => {
            name.parse().map_err(|error| invalid_argument(format!("{error}, or onnxruntime")))
        }
        Err(_) => Ok(Reference::External(Arc::new(OnnxRuntime(chosen.clone().unbind())))),
    }
}

#[derive(Debug)]
struct OnnxRuntime(Py<PyAny>);

impl External for OnnxRuntime {
    fn name(&self) -> &str {
        "ONNX Runtime"
    }

    fn compute(&self, inputs: Vec<(&str, Value)>, outputs: &[&str]) -> opweave::Result<Vec<Value>> {
        Python::attach(|py| {
            let call = || {
                let named = PyDict::new(py);
                for (name, value) in inputs {
                    named.set_item(name, value_to_python(py, value)?)?;
                }
                let results = self.0.bind(py).call1((named, outputs))?;
                results
                    .try_iter()?
                    .map(|result| value_from_python(&result?))
                    .collect::<PyResult<_>>()
            };
            call().map_err(|cause: PyErr| match cause.is_instance_of::<PyException>(py) {
                true => raised(cause),
                false => Error::new(ErrorKind::Cancelled, "the check was ended").caused_by(cause),
            })
        })
    }
}
