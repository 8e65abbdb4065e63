//! Where a model comes from, and how it is written again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread;

use opweave::ModelSource;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::config::Config;
use crate::error::{call_runtime, exception};
use crate::fork::claim_driver;
use crate::host_tensor::host_tensor_from_python;
use crate::model::Model;

#[pyclass(frozen, module = "opweave._native")]
pub struct Source {
    inner: ModelSource,
    is_large: bool,
}

/// A file of so many bytes takes a while to read.
const LARGE: u64 = 8 << 20;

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
    named_sizes: BTreeMap<String, usize>,
    denoted_sizes: BTreeMap<String, usize>,
}

/// `opweave._options.files.Loading`.
#[derive(FromPyObject)]
struct Loading<'py> {
    data_files: BTreeMap<String, PyBackedBytes>,
    initializers: BTreeMap<String, Bound<'py, PyAny>>,
    shared_initializers: BTreeMap<String, Bound<'py, PyAny>>,
    seed: Option<u64>,
}

#[pymethods]
impl Source {
    #[new]
    fn new(origin: Origin, loading: Loading<'_>, config: &Config) -> PyResult<Self> {
        let is_large = matches!(&origin, Origin::File(path) if path.metadata().is_ok_and(|it| it.len() >= LARGE));
        let mut source = config.0.apply_to(match origin {
            Origin::Bytes(bytes) => ModelSource::bytes(&*bytes),
            Origin::File(path) => ModelSource::file(path),
        });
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
        Ok(Self { inner: source, is_large })
    }

    /// If the model is for the shared device, that is opened while a large file is read. Whoever
    /// asks for the device next hears if that fails.
    fn load(&self, py: Python<'_>, opens_shared_device: bool) -> PyResult<Model> {
        let opens = opens_shared_device && self.is_large && claim_driver().is_ok();
        let load = || {
            thread::scope(|scope| {
                let open = || drop(opweave::Device::shared());
                let _opening = opens.then(|| thread::Builder::new().spawn_scoped(scope, open));
                self.inner.load()
            })
        };
        call_runtime(py, load).map(Model)
    }

    fn save(&self, py: Python<'_>, saving: Saving, config: &Config) -> PyResult<()> {
        let mut options =
            config.0.save_options(&saving.path, saving.optimize).map_err(exception)?;
        for (name, size) in saving.named_sizes {
            options = options.fix_named_size(name, size);
        }
        for (denotation, size) in saving.denoted_sizes {
            options = options.fix_denoted_size(denotation, size);
        }
        call_runtime(py, || self.inner.save(saving.path, &options))
    }
}
