//! Reads a model whose parts come from several places.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use opweave_kernels::Result;

use super::seed;
use crate::graph::Limits;
use crate::model::Model;
use crate::onnx::{Origin, Replacement, Source};
use crate::tensor::Tensor;

/// Where a model and its weights come from, for what [`Model::open`] does not cover.
///
/// ```no_run
/// use opweave::{ModelSource, Tensor};
///
/// let bias = Tensor::from_slice([2], &[0.5_f32, -0.5])?;
/// let source = ModelSource::file("model.onnx").data_folder("weights");
/// let model = source.initializer("bias", &bias)?.load()?;
/// # Ok::<_, opweave::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ModelSource {
    pub(super) parts: Source,
    seed: Option<u64>,
}

impl ModelSource {
    /// The `.onnx` file at `path`, with any external data in its folder.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Origin::File(path.into()))
    }

    /// The bytes of a `.onnx` file.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Origin::Bytes(bytes.into().into()))
    }

    fn new(origin: Origin) -> Self {
        Self { parts: Source::new(origin, Limits::new()), seed: None }
    }

    /// Reads the model under `limits`. They also hold for its sessions.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.parts.limits = limits;
        self
    }

    /// Looks for external data in `folder`, and not beside the model.
    pub fn data_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.parts.folder = Some(folder.into());
        self
    }

    /// Takes `contents` for the data file that the model calls `location`.
    pub fn data_file(mut self, location: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.parts.files.get_or_insert_default().push((location.into(), contents.into().into()));
        self
    }

    /// Puts a copy of a host tensor in the place of the initializer `name`, whose own data is then
    /// not read. The model must have that initializer, with the same type and shape.
    pub fn initializer(self, name: impl Into<String>, tensor: &Tensor) -> Result<Self> {
        self.replace(name.into(), tensor, true)
    }

    /// Like [`initializer`](Self::initializer), for a weight that only some of several models have.
    /// The others are loaded with a warning.
    pub fn shared_initializer(self, name: impl Into<String>, tensor: &Tensor) -> Result<Self> {
        self.replace(name.into(), tensor, false)
    }

    fn replace(mut self, name: String, tensor: &Tensor, is_required: bool) -> Result<Self> {
        let (shape, data) = (tensor.shape().into(), tensor.host_data()?.unshared());
        self.parts.replacements.insert(name, Replacement { shape, data, is_required });
        Ok(self)
    }

    /// Seeds the random operators that have no seed of their own, so that each session of the
    /// loaded model draws the same series.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Reads and checks the model.
    pub fn load(&self) -> Result<Model> {
        let mut definition = self.parts.load()?;
        if let Some(seed) = self.seed {
            seed::sow(&mut definition.module, seed);
        }
        Ok(Model(Arc::new(definition)))
    }
}

impl fmt::Debug for ModelSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut source = f.debug_struct("ModelSource");
        if let Origin::File(path) = &self.parts.origin {
            source.field("path", path);
        }
        source.finish_non_exhaustive()
    }
}
