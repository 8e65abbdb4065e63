//! A model on disk, with the files that belong to it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use opweave::kernel::error;
use opweave::{Error, Result};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::variants;

/// How deep in a folder exports are looked for.
const DEPTH: usize = 3;

pub struct Files {
    pub model: PathBuf,
    /// The model that makes its input of tokens, if it takes none itself.
    pub embedder: Option<PathBuf>,
    /// Where its settings and its tokenizer may be, the nearest first.
    folders: Vec<PathBuf>,
}

impl Files {
    /// `model` is one of the relative paths that `root` has by its `listing`.
    pub(super) fn new(root: &Path, listing: &[String], model: &str) -> Self {
        let embedder = variants::embedder(listing, model).map(|path| root.join(path));
        let folders = Path::new(model).ancestors().skip(1).map(|folder| root.join(folder));
        Self { model: root.join(model), embedder, folders: folders.collect() }
    }

    /// transformers.js keeps its models in a folder `onnx`, and all else beside that.
    pub(super) fn of_model(model: &Path) -> Result<Self> {
        let absolute = std::path::absolute(model).map_err(|cause| unreadable(model, cause))?;
        let (folder, name) =
            absolute.parent().zip(absolute.file_name()).unwrap_or((model, model.as_os_str()));
        let mut files = Self::new(folder, &listing(folder, 1)?, &name.to_string_lossy());
        files
            .folders
            .extend(folder.parent().filter(|_| folder.ends_with("onnx")).map(PathBuf::from));
        Ok(Self { model: model.into(), ..files })
    }

    pub(super) fn in_folder(root: &Path, variant: Option<&str>) -> Result<Self> {
        let listing = listing(root, DEPTH)?;
        Ok(Self::new(root, &listing, variants::choose(&listing, variant)?))
    }

    /// The nearest file of this name, with its text.
    pub fn text(&self, name: &str) -> Result<Option<(PathBuf, String)>> {
        let mut paths = self.folders.iter().map(|folder| folder.join(name));
        let Some(path) = paths.find(|path| path.exists()) else { return Ok(None) };
        let text = fs::read_to_string(&path).map_err(|cause| unreadable(&path, cause))?;
        Ok(Some((path, text.trim_start_matches('\u{feff}').into())))
    }

    /// The contents of the nearest file of this name, or else null.
    pub fn json(&self, name: &str) -> Result<Value> {
        let Some((path, text)) = self.text(name)? else { return Ok(Value::Null) };
        // Python writes an infinite limit so, as in the settings of Mamba's layers.
        let finite = || text.replace("-Infinity", "null").replace("Infinity", "null");
        serde_json::from_str(&text)
            .or_else(|cause| serde_json::from_str(&finite()).map_err(|_| cause))
            .map_err(|cause| error!(InvalidModel, "{} is no valid JSON: {cause}", path.display()))
    }
}

/// The relative paths in `root`, spelled as on Hugging Face. What is hidden is left out.
fn listing(root: &Path, depth: usize) -> Result<Vec<String>> {
    let is_shown = |entry: &DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
    let spell = |entry: DirEntry| {
        let parts = entry.path().strip_prefix(root).unwrap_or(entry.path()).iter();
        parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
    };
    let entries =
        WalkDir::new(root).min_depth(1).max_depth(depth).into_iter().filter_entry(is_shown);
    entries.map(|entry| entry.map(spell).map_err(|cause| error!(Io, "{cause}"))).collect()
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    error!(Io, "cannot read {}: {cause}", path.display())
}
