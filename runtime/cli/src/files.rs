//! The files that the command reads and writes.

pub mod folder;
pub mod format;
pub mod genai;
pub mod json;
pub mod labels;
pub mod names;
pub mod npy;
pub mod npz;
pub mod photo;
pub mod preprocessor;
mod signals;
pub mod sources;
pub mod table;
pub mod text;
pub mod wav;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Reads a whole file, or says which one could not be read.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        !bytes.starts_with(b"version https://git-lfs"),
        "{} is a Git LFS pointer; fetch the real file with `git lfs pull`",
        path.display(),
    );
    Ok(bytes)
}

/// The paths in a folder, sorted.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .with_context(|| format!("cannot read the folder {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// The last part of a path, for a person to read.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Whether a path has this extension, in any case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Whether there is anything at `path`, be it a link that leads nowhere.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
