//! A loaded model, and what it says about itself.

use std::collections::BTreeMap;

use opweave::{Dim, ValueInfo, ValueType};
use pyo3::prelude::*;

use crate::error::call_runtime;
use crate::generated::element_name;

#[pyclass(frozen, module = "opweave._native")]
pub struct Model(pub opweave::Model);

#[pymethods]
impl Model {
    fn inputs(&self) -> Vec<Declaration<'_>> {
        self.0.inputs().iter().map(Declaration::from).collect()
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let outputs = call_runtime(py, || Ok(self.0.inferred_outputs()))?;
        outputs.iter().map(Declaration::from).collect::<Vec<_>>().into_pyobject(py)
    }

    fn overridable_inputs(&self) -> Vec<Declaration<'_>> {
        self.0.overridable_inputs().iter().map(Declaration::from).collect()
    }

    fn metadata(&self) -> Metadata<'_> {
        let metadata = self.0.metadata();
        Metadata {
            producer_name: metadata.producer_name(),
            graph_name: metadata.graph_name(),
            graph_description: metadata.graph_description(),
            domain: metadata.domain(),
            description: metadata.description(),
            version: metadata.version(),
            custom_metadata_map: metadata.properties().collect(),
        }
    }
}

/// The fields of `opweave.ModelMetadata`, as a dict.
#[derive(IntoPyObject)]
struct Metadata<'a> {
    producer_name: &'a str,
    graph_name: &'a str,
    graph_description: &'a str,
    domain: &'a str,
    description: &'a str,
    version: i64,
    custom_metadata_map: BTreeMap<&'a str, &'a str>,
}

/// The name, type and shape of an input or output, as a tuple. An unknown rank has no dimensions.
#[derive(IntoPyObject)]
struct Declaration<'a>(&'a str, String, Vec<Option<Dimension<'a>>>);

#[derive(IntoPyObject)]
enum Dimension<'a> {
    Fixed(usize),
    Named(&'a str),
}

impl<'a> From<&'a ValueInfo> for Declaration<'a> {
    fn from(info: &'a ValueInfo) -> Self {
        let dimensions = info.shape().unwrap_or_default().iter().map(|dim| match dim {
            Dim::Fixed(size) => Some(Dimension::Fixed(*size)),
            Dim::Named(name) => Some(Dimension::Named(name)),
            _ => None,
        });
        Self(info.name(), type_name(info.value_type()), dimensions.collect())
    }
}

/// A type as ONNX's schemas spell it: `seq(tensor(float))`.
fn type_name(value_type: &ValueType) -> String {
    match value_type {
        ValueType::Tensor { dtype, .. } => format!("tensor({})", element_name(*dtype)),
        ValueType::Sequence(item) => format!("seq({})", type_name(item)),
        ValueType::Optional(item) => format!("optional({})", type_name(item)),
        ValueType::Map { key, value } => {
            format!("map({},{})", element_name(*key), type_name(value))
        }
        _ => String::new(),
    }
}
