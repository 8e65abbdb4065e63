//! The files that a command has read, which it must never replace or remove.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use file_id::{FileId, get_file_id};
use opweave::Model;

/// Files by their identity, which is the same through every link and spelling of a path.
#[derive(Default)]
pub struct Sources(HashMap<FileId, PathBuf>);

impl Sources {
    /// The model at `path`, and its external data.
    pub fn of_model(path: &Path, model: &Model) -> Self {
        let mut sources = Self::default();
        sources.add(path);
        model.data_files().iter().for_each(|path| sources.add(path));
        sources
    }

    /// A pipe or a terminal is left out: writing to it destroys nothing.
    pub fn add(&mut self, path: &Path) {
        if path.is_file()
            && let Ok(id) = get_file_id(path)
        {
            self.0.insert(id, path.to_owned());
        }
    }

    /// Fails if `target` is one of the files.
    pub fn protect(&self, target: &Path) -> Result<()> {
        match get_file_id(target).ok().and_then(|id| self.0.get(&id)) {
            None => Ok(()),
            Some(source) => bail!(
                "will not replace {}: the command reads it, as {}; write to another place",
                target.display(),
                source.display(),
            ),
        }
    }
}
