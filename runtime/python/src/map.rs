//! Maps on their way into and out of a run.
//!
//! They come in as a tuple of two host tensors, the keys and the values, and go out as dicts.

use opweave::{DataType, Map, Maps, Tensor, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;

/// A matrix of values makes a sequence of maps.
pub fn from_tensors(keys: Tensor, values: Tensor) -> PyResult<Value> {
    let value = match values.shape().len() {
        2 => Maps::new(keys, values).map(Value::Maps),
        _ => Map::new(keys, values).map(Value::Map),
    };
    value.map_err(exception)
}

pub fn to_dict<'py>(py: Python<'py>, map: &Map) -> PyResult<Bound<'py, PyAny>> {
    dict(py, &objects(py, map.keys())?, &mut objects(py, map.values())?.into_iter())
}

/// All share the objects of their keys.
pub fn to_dicts<'py>(py: Python<'py>, maps: &Maps) -> PyResult<Bound<'py, PyAny>> {
    let (keys, mut values) = (objects(py, maps.keys())?, objects(py, maps.values())?.into_iter());
    let rows = (0..maps.values().shape()[0]).map(|_| dict(py, &keys, &mut values));
    rows.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}

fn dict<'py>(
    py: Python<'py>,
    keys: &[Bound<'py, PyAny>],
    values: &mut impl Iterator<Item = Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let dict = PyDict::new(py);
    keys.iter().zip(values).try_for_each(|(key, value)| dict.set_item(key, value))?;
    Ok(dict.into_any())
}

fn objects<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<Vec<Bound<'py, PyAny>>> {
    fn each<'py, T: IntoPyObject<'py> + Clone>(
        py: Python<'py>,
        items: opweave::Result<&[T]>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        items.map_err(exception)?.iter().map(|item| item.clone().into_bound_py_any(py)).collect()
    }
    let cast = |dtype| tensor.cast(dtype).map_err(exception);
    match tensor.dtype() {
        DataType::String => each(py, tensor.as_strings()),
        DataType::Float32 => each(py, tensor.as_slice::<f32>()),
        dtype if dtype.is_float() => each(py, cast(DataType::Float64)?.as_slice::<f64>()),
        _ => each(py, cast(DataType::Int64)?.as_slice::<i64>()),
    }
}
