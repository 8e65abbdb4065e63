//! A loaded model, and what it says about itself.

use std::collections::BTreeMap;
use std::path::PathBuf;

use opweave::{Dim, Limits, ValueInfo, ValueType};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::error::{call_runtime, invalid_argument};
use crate::generated::element_name;

#[pyclass(frozen, module = "opweave._native")]
pub struct Model(pub opweave::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, limits: BTreeMap<String, String>) -> PyResult<Self> {
        let limits = parse_limits(&limits)?;
        call_runtime(py, || opweave::Model::open_with(path, limits)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(
        py: Python<'_>,
        bytes: PyBackedBytes,
        limits: BTreeMap<String, String>,
    ) -> PyResult<Self> {
        let limits = parse_limits(&limits)?;
        call_runtime(py, || opweave::Model::from_bytes_with(&*bytes, limits)).map(Self)
    }

    fn inputs(&self) -> Vec<Declaration<'_>> {
        self.0.inputs().iter().map(Declaration::from).collect()
    }

    fn outputs(&self) -> Vec<Declaration<'_>> {
        self.0.outputs().iter().map(Declaration::from).collect()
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

/// The limits that a session's config entries set.
fn parse_limits(entries: &BTreeMap<String, String>) -> PyResult<Limits> {
    entries.iter().try_fold(Limits::new(), |limits, (key, text)| {
        let Some(name) = key.strip_prefix("opweave.limits.") else { return Ok(limits) };
        let number: u64 = text
            .parse()
            .map_err(|_| invalid_argument(format!("{key} is {text:?}, which is no count")))?;
        let count = usize::try_from(number).unwrap_or(usize::MAX);
        Ok(match name {
            "nesting" => limits.nesting(count),
            "nodes" => limits.nodes(count),
            "rank" => limits.rank(count),
            "tensor_bytes" => limits.tensor_bytes(number),
            "gpu_bytes" => limits.gpu_bytes(number),
            "host_elements" => limits.host_elements(count),
            _ => {
                let known = "nesting, nodes, rank, tensor_bytes, gpu_bytes and host_elements";
                return Err(invalid_argument(format!("{key} is no limit; there are {known}")));
            }
        })
    })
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
