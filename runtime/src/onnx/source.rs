//! Gathers a model's message and its data from wherever they are.

use std::path::PathBuf;

use bytes::Bytes;
use opweave_kernels::{Error, HostData, Result, Shape, ensure};
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};

use super::external::{self, DataFiles};
use super::file::SourceFile;
use super::{diagnose, proto, tensor, walk};
use crate::graph::Limits;

/// Where a model and its data are.
#[derive(Clone)]
pub(crate) struct Source {
    pub origin: Origin,
    /// Of the data files, in place of the model's own folder.
    pub folder: Option<PathBuf>,
    /// Data files in memory, each with its location. They come before those in a folder.
    pub files: Option<Vec<(String, Bytes)>>,
    pub replacements: FxHashMap<String, Replacement>,
    pub limits: Limits,
}

#[derive(Clone)]
pub(crate) enum Origin {
    File(PathBuf),
    Bytes(Bytes),
}

/// What takes the place of an initializer.
#[derive(Clone)]
pub(crate) struct Replacement {
    pub shape: Shape,
    pub data: HostData,
    /// Whether a model without that initializer is refused.
    pub is_required: bool,
}

/// A model's message, in which every tensor holds its own data.
pub(crate) struct Document {
    pub(super) model: proto::Model,
    pub(super) bytes: Bytes,
    /// Those that were read.
    pub(super) data_files: Vec<PathBuf>,
    /// All that the model refers to, also for tensors that were replaced or given in memory.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "nothing is written there"))]
    pub(super) claimed_files: Vec<PathBuf>,
}

impl Source {
    pub fn new(origin: Origin, limits: Limits) -> Self {
        Self { origin, folder: None, files: None, replacements: FxHashMap::default(), limits }
    }

    pub fn read(&self) -> Result<Document> {
        let (bytes, file) = match &self.origin {
            Origin::Bytes(bytes) => (bytes.clone(), None),
            Origin::File(path) => {
                let file = SourceFile::new(path)?;
                (file.read_model()?, Some(file))
            }
        };
        self.complete(bytes, file.as_ref()).map_err(|error| self.blame(error))
    }

    /// Says in which file `error` arose.
    pub fn blame(&self, error: Error) -> Error {
        match &self.origin {
            Origin::File(path) => error.within(path.display()),
            Origin::Bytes(_) => error,
        }
    }

    fn complete(&self, bytes: Bytes, file: Option<&SourceFile>) -> Result<Document> {
        let model = proto::Model::decode(bytes.clone());
        let mut model = model.map_err(|cause| diagnose::undecodable(&bytes, cause))?;
        let locations = external::locations(&walk::tensors(&mut model));
        let folders =
            self.folder.as_deref().into_iter().chain(file.and_then(|file| file.path().parent()));
        let claimed_files =
            folders.flat_map(|folder| locations.iter().map(|name| folder.join(name))).collect();
        self.replace_initializers(&mut model)?;

        let advice = match self.files {
            Some(_) => "pass it as external data",
            None => "open the model by its path",
        };
        let on_disk = self.folder.as_deref().map(DataFiles::In).or(file.map(DataFiles::Beside));
        let data_files = external::fetch(
            walk::tensors(&mut model),
            self.files.as_deref().unwrap_or_default(),
            on_disk.unwrap_or(DataFiles::None { advice }),
            &self.limits,
        )?;
        Ok(Document { model, bytes, data_files, claimed_files })
    }

    fn replace_initializers(&self, model: &mut proto::Model) -> Result<()> {
        let Some(graph) = model.graph.as_mut().filter(|_| !self.replacements.is_empty()) else {
            return Ok(());
        };
        let mut replaced = FxHashSet::default();
        for initializer in walk::initializers(graph) {
            if let Some((name, replacement)) = self.replacements.get_key_value(&initializer.name) {
                replacement.replace(initializer)?;
                replaced.insert(name);
            }
        }
        for (name, replacement) in &self.replacements {
            if !replaced.contains(name) {
                let message = format!("the model has no initializer {name:?} to replace");
                ensure!(!replacement.is_required, InvalidInput, "{message}");
                tracing::warn!("{message}");
            }
        }
        Ok(())
    }
}

impl Replacement {
    fn replace(&self, initializer: &mut proto::Tensor) -> Result<()> {
        let name = initializer.name.clone();
        let (dtype, shape) =
            tensor::header(initializer).map_err(|error| tensor::blame(error, &name))?;
        ensure!(
            (dtype, &shape) == (self.data.dtype(), &self.shape),
            InvalidInput,
            "the initializer {name:?} is {dtype}{shape}, and cannot be replaced by {}{}",
            self.data.dtype(),
            self.shape
        );
        *initializer = tensor::message(name, &shape, &self.data);
        Ok(())
    }
}
