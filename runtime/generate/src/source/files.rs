//! A model on disk, with the files that belong to it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use opweave::kernel::error;
use opweave::{Error, Result};
use serde_json::Value;
use walkdir::WalkDir;

use super::variants;

/// How deep in a folder exports are looked for.
const DEPTH: usize = 3;

pub struct Files {
    pub model: PathBuf,
    /// Where its settings and its tokenizer may be, the nearest first.
    folders: Vec<PathBuf>,
}

impl Files {
    /// The model at the relative path `model` in `root`.
    pub(super) fn new(root: &Path, model: &str) -> Self {
        let folders = Path::new(model).ancestors().skip(1).map(|folder| root.join(folder));
        Self { model: root.join(model), folders: folders.collect() }
    }

    /// transformers.js keeps its models in a folder `onnx`, and all else beside that.
    pub(super) fn of_model(model: &Path) -> Result<Self> {
        let absolute = std::path::absolute(model).map_err(|cause| unreadable(model, cause))?;
        let levels = if absolute.parent().is_some_and(|it| it.ends_with("onnx")) { 2 } else { 1 };
        let folders = absolute.ancestors().skip(1).take(levels).map(PathBuf::from);
        Ok(Self { model: model.into(), folders: folders.collect() })
    }

    pub(super) fn in_folder(root: &Path, variant: Option<&str>) -> Result<Self> {
        let mut listing = Vec::new();
        let is_shown =
            |entry: &walkdir::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        for entry in
            WalkDir::new(root).min_depth(1).max_depth(DEPTH).into_iter().filter_entry(is_shown)
        {
            let entry = entry.map_err(|cause| error!(Io, "{cause}"))?;
            let parts = entry.path().strip_prefix(root).unwrap_or(entry.path()).iter();
            listing.push(parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"));
        }
        Ok(Self::new(root, variants::choose(&listing, variant)?))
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

fn unreadable(path: &Path, cause: io::Error) -> Error {
    error!(Io, "cannot read {}: {cause}", path.display())
}
