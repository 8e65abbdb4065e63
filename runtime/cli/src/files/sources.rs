//! The files that a command has read, which it must never replace or remove.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use file_id::{FileId, get_file_id};
use opweave::Model;

/// Files by their identity, which is the same through every link and spelling of a path.
#[derive(Default)]
pub struct Sources {
    model: PathBuf,
    files: HashMap<FileId, PathBuf>,
}

impl Sources {
    /// The model at `path`, and its external data.
    pub fn of_model(path: &Path, model: &Model) -> Self {
        let mut sources = Self { model: path.to_owned(), ..Self::default() };
        sources.add(path);
        model.data_files().iter().for_each(|path| sources.add(path));
        sources
    }

    /// Reads a file, which is one of the sources from then on.
    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        self.add(path);
        super::read(path)
    }

    /// Reads the file of this name beside the model, if there is one. Hugging Face's repositories
    /// keep the model in a folder `onnx`, and such files above it.
    pub fn read_beside_model(&mut self, name: &str) -> Result<Option<(PathBuf, Vec<u8>)>> {
        let model = std::path::absolute(&self.model)?;
        let above = model.parent().filter(|folder| folder.ends_with("onnx"));
        let mut paths = [&*model].into_iter().chain(above).map(|it| it.with_file_name(name));
        let Some(path) = paths.find(|path| super::is_present(path)) else { return Ok(None) };
        let bytes = self.read(&path)?;
        Ok(Some((path, bytes)))
    }

    /// A pipe or a terminal is left out: writing to it destroys nothing.
    fn add(&mut self, path: &Path) {
        if path.is_file()
            && let Ok(id) = get_file_id(path)
        {
            self.files.insert(id, path.to_owned());
        }
    }

    /// Fails if `target` is one of the files.
    pub fn protect(&self, target: &Path) -> Result<()> {
        match get_file_id(target).ok().and_then(|id| self.files.get(&id)) {
            None => Ok(()),
            Some(source) => bail!(
                "will not replace {}: the command reads it, as {}; write to another place",
                target.display(),
                source.display(),
            ),
        }
    }
}
