//! Where a model comes from, and how it is written again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use opweave::{Limits, ModelSource, SaveOptions};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::error::{call_runtime, exception, invalid_argument};
use crate::host_tensor::host_tensor_from_python;
use crate::model::Model;

#[pyclass(frozen, module = "opweave._native")]
pub struct Source(ModelSource);

#[derive(FromPyObject)]
enum Origin {
    Bytes(PyBackedBytes),
    File(PathBuf),
}

/// `opweave._options.files.Saving`.
#[derive(FromPyObject)]
struct Saving {
    path: PathBuf,
    optimize: bool,
    data_file: Option<String>,
    min_external_bytes: Option<usize>,
    named_sizes: BTreeMap<String, usize>,
    denoted_sizes: BTreeMap<String, usize>,
}

/// `opweave._options.files.Loading`.
#[derive(FromPyObject)]
struct Loading<'py> {
    entries: BTreeMap<String, String>,
    data_folder: Option<PathBuf>,
    data_files: BTreeMap<String, PyBackedBytes>,
    initializers: BTreeMap<String, Bound<'py, PyAny>>,
    shared_initializers: BTreeMap<String, Bound<'py, PyAny>>,
    seed: Option<u64>,
}

#[pymethods]
impl Source {
    #[new]
    fn new(origin: Origin, loading: Loading<'_>) -> PyResult<Self> {
        let mut source = match origin {
            Origin::Bytes(bytes) => ModelSource::bytes(&*bytes),
            Origin::File(path) => ModelSource::file(path),
        };
        source = source.limits(parse_limits(&loading.entries)?);
        if let Some(folder) = loading.data_folder {
            source = source.data_folder(folder);
        }
        if let Some(seed) = loading.seed {
            source = source.seed(seed);
        }
        for (location, contents) in loading.data_files {
            source = source.data_file(location, &*contents);
        }
        for (name, tensor) in loading.initializers {
            let tensor = host_tensor_from_python(&tensor)?;
            source = source.initializer(name, &tensor).map_err(exception)?;
        }
        for (name, tensor) in loading.shared_initializers {
            let tensor = host_tensor_from_python(&tensor)?;
            source = source.shared_initializer(name, &tensor).map_err(exception)?;
        }
        Ok(Self(source))
    }

    fn load(&self, py: Python<'_>) -> PyResult<Model> {
        call_runtime(py, || self.0.load()).map(Model)
    }

    fn save(&self, py: Python<'_>, saving: Saving) -> PyResult<()> {
        let mut options = SaveOptions::new().optimize(saving.optimize);
        if let Some(location) = saving.data_file {
            options = options.data_file(location);
        }
        if let Some(bytes) = saving.min_external_bytes {
            options = options.min_external_bytes(bytes);
        }
        for (name, size) in saving.named_sizes {
            options = options.fix_named_size(name, size);
        }
        for (denotation, size) in saving.denoted_sizes {
            options = options.fix_denoted_size(denotation, size);
        }
        call_runtime(py, || self.0.save(saving.path, &options))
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
