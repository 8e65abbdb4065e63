//! Tensors in host memory, on their way between Python and the runtime.
//!
//! A host tensor crosses as the tuple `(element type, shape, data)`. Its data is a list of strings,
//! or an array whose memory holds the elements as ONNX lays them out. NumPy's data types are the
//! Python side's business.

use std::slice;

use numpy::{IxDyn, PyArray, PyArrayMethods};
use numpy::{PyArray1, PyUntypedArray, PyUntypedArrayMethods, prelude::PyArrayDescrMethods};
use opweave::{DataType, Tensor};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::{exception, invalid_argument};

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
