//! Finds kernels and named enums in Rust source, without compiling it.

pub mod enums;
pub mod kernels;
mod mask;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::{DirEntry, WalkDir};

/// One Rust file.
pub struct Source {
    /// Its path, for messages.
    pub path: String,
    /// The modules that lead to it from the scanned folder.
    pub module: Vec<String>,
    pub text: String,
}

/// The Rust files under `root`, in the same order on every platform.
pub fn sources(root: &Path) -> Result<Vec<Source>> {
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let mut sources = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry)) {
        let entry = entry.map_err(|error| anyhow!("cannot scan {}: {error}", root.display()))?;
        let path = entry.path();
        if entry.file_type().is_file() && path.extension().is_some_and(|ending| ending == "rs") {
            let text = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            sources.push(Source {
                path: path.display().to_string(),
                module: module_path(path.strip_prefix(root)?),
                // As rustc does, which matters inside a string of several lines.
                text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            });
        }
    }
    Ok(sources)
}

/// Hidden files, such as an editor's, and cargo's build folder.
fn is_clutter(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
        || entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists()
}

fn module_path(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let mut module: Vec<_> = file.iter().map(|name| name.to_string_lossy().into_owned()).collect();
    if module == ["lib"] || module.last().is_some_and(|name| name == "mod") {
        module.pop();
    }
    for name in &mut module {
        let is_keyword = syn::parse_str::<syn::Ident>(name).is_err();
        if is_keyword {
            name.insert_str(0, "r#");
        }
    }
    module
}

/// Fails with all `problems`, one a line, if there are any.
pub fn report(problems: &[String]) -> Result<()> {
    ensure!(problems.is_empty(), "{}", problems.join("\nerror: "));
    Ok(())
}
