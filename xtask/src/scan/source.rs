//! Lists and reads Rust files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use walkdir::{DirEntry, WalkDir};

use super::mask;

/// One Rust file.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// `text` with its comments and literals blanked out.
    pub code: String,
}

impl Source {
    /// Reads a file. The error names it.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let text = fs::read_to_string(path).map_err(|error| match fs::read_link(path) {
            Ok(target) => anyhow!("cannot read {name}, a link to {}: {error}", target.display()),
            Err(_) => anyhow!("cannot read {name}: {error}"),
        })?;
        // As rustc does, which matters inside a string of several lines.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut source = Self { path: path.to_owned(), text, code: String::new() };
        match mask::code_only(&source.text) {
            Ok(code) => source.code = code,
            Err(start) => bail!("{}: this comment or string never ends", source.place(start)),
        }
        Ok(source)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The line of the byte at `offset`, from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    /// `file:line` of the byte at `offset`.
    pub fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.path.display(), self.line(offset))
    }
}

/// The Rust files under `root`, in the same order on every platform.
pub fn rust_files(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    let mut files = BTreeSet::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => drop(files.insert(entry.into_path())),
            Err(error) => match error.path() {
                // A link that leads nowhere, or in a circle, matters only to who reads it.
                Some(link) if error.depth() > 0 && link.is_symlink() => {
                    files.extend((!is_hidden(link)).then(|| link.to_owned()));
                }
                _ => bail!("cannot scan {}: {:#}", root.display(), anyhow!(error)),
            },
        }
    }
    files.retain(|file| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("rs")));
    Ok(files)
}

/// Hidden files, such as an editor's, and cargo's build folder.
fn is_clutter(entry: &DirEntry) -> bool {
    let path = entry.path();
    is_hidden(path) || entry.file_type().is_dir() && path.join("CACHEDIR.TAG").exists()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
