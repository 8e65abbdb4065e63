//! Values on their way into and out of a run.

use opweave::{DataLocation, Tensor, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::device::DeviceTensor;
use crate::error::{NotImplemented, call_runtime};
use crate::host_tensor::{host_tensor_from_python, host_tensor_to_python};
use crate::map;

pub fn value_from_python(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    if value.is_none() {
        Ok(Value::None)
    } else if let Ok(tensor) = value.cast::<DeviceTensor>() {
        Ok(tensor.get().0.get()?.into())
    } else if let Ok(sequence) = value.cast::<PyList>() {
        let tensors = sequence.iter().map(|tensor| host_tensor_from_python(&tensor));
        tensors.collect::<PyResult<_>>().map(Value::Sequence)
    } else if value.cast::<PyTuple>().is_ok_and(|tuple| tuple.len() == 2) {
        let part = |position: usize| host_tensor_from_python(&value.get_item(position)?);
        map::from_tensors(part(0)?, part(1)?)
    } else {
        host_tensor_from_python(value).map(Value::Tensor)
    }
}

pub fn value_to_python(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    match value {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Tensor(tensor) if tensor.location() == DataLocation::GpuBuffer => {
            DeviceTensor::new(tensor).into_bound_py_any(py)
        }
        Value::Tensor(tensor) => host_tensor_to_python(py, tensor).map(Bound::into_any),
        Value::Sequence(tensors) => {
            let tensors: Vec<_> =
                call_runtime(py, move || tensors.iter().map(Tensor::to_host).collect())?;
            let tuples = tensors.into_iter().map(|tensor| host_tensor_to_python(py, tensor));
            tuples.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Map(one) => map::to_dict(py, &one),
        Value::Maps(many) => map::to_dicts(py, &many),
        _ => Err(NotImplemented::new_err("this kind of output has no Python form")),
    }
}
