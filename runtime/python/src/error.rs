//! The runtime's errors as ONNX Runtime's exceptions.

use std::any::Any;
use std::error::Error as _;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opweave::{Error, ErrorKind};
use pyo3::exceptions::PyException;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(opweave._errors, Fail);
import_exception!(opweave._errors, InvalidArgument);
import_exception!(opweave._errors, InvalidGraph);
import_exception!(opweave._errors, InvalidProtobuf);
import_exception!(opweave._errors, NoSuchFile);
import_exception!(opweave._errors, NotImplemented);
import_exception!(opweave._errors, RuntimeException);

/// Calls the runtime with the GIL released.
///
/// A panic is a bug, but pyo3 would raise it as a `BaseException`, which ends a server that
/// handles every `Exception`.
pub fn call_runtime<T: Send>(
    py: Python<'_>,
    call: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(|| catch_unwind(AssertUnwindSafe(call))).map_err(internal_error)?.map_err(exception)
}

/// What a Python function has raised, on its way through the runtime to [`exception`].
pub fn raised(cause: PyErr) -> Error {
    Error::new(ErrorKind::Operator, cause.to_string()).caused_by(cause)
}

pub fn exception(error: Error) -> PyErr {
    let Some(cause) = error.source().and_then(|source| source.downcast_ref::<PyErr>()) else {
        return of_kind(&error);
    };
    Python::attach(|py| {
        // KeyboardInterrupt and SystemExit must pass the handlers of errors.
        if !cause.is_instance_of::<PyException>(py) {
            return cause.clone_ref(py);
        }
        let exception = of_kind(&error);
        exception.set_cause(py, Some(cause.clone_ref(py)));
        exception
    })
}

fn of_kind(error: &Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::NoSuchFile => NoSuchFile::new_err(message),
        ErrorKind::InvalidProtobuf => InvalidProtobuf::new_err(message),
        ErrorKind::InvalidModel => InvalidGraph::new_err(message),
        ErrorKind::Unsupported => NotImplemented::new_err(message),
        ErrorKind::InvalidInput => InvalidArgument::new_err(message),
        _ => Fail::new_err(message),
    }
}

pub fn invalid_argument(cause: impl Display) -> PyErr {
    InvalidArgument::new_err(cause.to_string())
}

fn internal_error(panic: Box<dyn Any + Send>) -> PyErr {
    let cause = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref::<&str>().copied())
        .unwrap_or("unknown cause");
    RuntimeException::new_err(format!("internal error in opweave: {cause}"))
}
