//! Values on their way into and out of a run.
//!
//! A host tensor crosses as the tuple `(element type, shape, data)`. Its data is a list of strings,
//! or an array whose memory holds the elements as ONNX lays them out. NumPy's data types are the
//! Python side's business.

use std::slice;

use numpy::{IxDyn, PyArray, PyArrayMethods};
use numpy::{PyArray1, PyUntypedArray, PyUntypedArrayMethods, prelude::PyArrayDescrMethods};
use opweave::{DataLocation, DataType, Tensor, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::device::DeviceTensor;
use crate::error::{NotImplemented, call_runtime, exception, invalid_argument};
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

/// Borrows the array's memory; only strings are copied.
pub fn host_tensor_from_python(tuple: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    let (dtype, shape, data): (i64, Vec<usize>, Bound<'_, PyAny>) = tuple.extract()?;
    let tensor = match DataType::try_from(dtype).map_err(invalid_argument)? {
        DataType::String => Tensor::from_strings(&shape, data.extract()?),
        dtype => Tensor::from_bytes(dtype, &shape, ArrayMemory::new(data.cast_into()?)?),
    };
    tensor.map_err(exception)
}

/// Hands the tensor's memory over to NumPy, unless something else shares it.
pub fn host_tensor_to_python(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyTuple>> {
    let (dtype, shape) = (tensor.dtype(), PyTuple::new(py, tensor.shape())?);
    let data = match dtype {
        DataType::String => tensor.as_strings().map_err(exception)?.into_bound_py_any(py)?,
        _ => PyArray1::from_vec(py, tensor.into_bytes().map_err(exception)?).into_any(),
    };
    (dtype.number(), shape, data).into_pyobject(py)
}

/// The memory of a C-contiguous array, which it keeps alive.
struct ArrayMemory {
    start: *const u8,
    len: usize,
    _array: Py<PyUntypedArray>,
}

impl ArrayMemory {
    fn new(array: Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        if !array.is_c_contiguous() {
            return Err(invalid_argument("the array is not C-contiguous"));
        }
        // SAFETY: only the address is taken, which does not depend on the element type.
        let start = unsafe { array.cast_unchecked::<PyArray<u8, IxDyn>>().data() }.cast_const();
        Ok(Self { start, len: array.len() * array.dtype().itemsize(), _array: array.unbind() })
    }
}

// SAFETY: the pointer is only read through, and its owner, a `Py`, is `Send`.
unsafe impl Send for ArrayMemory {}

impl AsRef<[u8]> for ArrayMemory {
    fn as_ref(&self) -> &[u8] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: a contiguous array has `len` bytes at `start`, and NumPy neither frees nor moves
        // them while the array is referenced. As with NumPy's own functions that release the GIL,
        // the caller must not write to the array from another thread meanwhile.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}
