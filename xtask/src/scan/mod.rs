//! Finds kernels and named enums in Rust source, without compiling it.

pub mod enums;
pub mod exports;
pub mod kernels;
mod mask;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use walkdir::{DirEntry, WalkDir};

/// One Rust file.
pub struct Source {
    /// Its path, for messages.
    pub path: String,
    /// The modules that lead to it from the scanned folder.
    pub module: Vec<String>,
    pub text: String,
}

impl Source {
    /// The paths of the modules that it declares as `#[cfg(test)] mod name;`.
    fn test_modules(&self) -> Vec<Vec<String>> {
        static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"#\[cfg\(test\)\]\s*(?:pub\s*(?:\([^)]*\)\s*)?)?mod\s+([^\s{;]+)\s*;")
        });
        // Masking every file would be slow.
        if !DECLARATION.is_match(&self.text) {
            return Vec::new();
        }
        let code = mask::code_only(&self.text).unwrap_or_default();
        let names = DECLARATION.captures_iter(&code).map(|found| found[1].to_owned());
        names.map(|name| [&self.module[..], &[name]].concat()).collect()
    }
}

/// The Rust files under `root` that are not only for tests, in the same order on every platform.
pub fn sources(root: &Path) -> Result<Vec<Source>> {
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let mut sources = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry)) {
        let entry = entry.map_err(|error| anyhow!("cannot scan {}: {error}", root.display()))?;
        let path = entry.path();
        let is_rust = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("rs"));
        if entry.file_type().is_file() && is_rust {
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
    let for_tests: Vec<_> = sources.iter().flat_map(Source::test_modules).collect();
    sources.retain(|source| !for_tests.iter().any(|module| source.module.starts_with(module)));
    Ok(sources)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Hidden files, such as an editor's, and cargo's build folder.
fn is_clutter(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
        || entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists()
}

fn module_path(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let mut module: Vec<_> = file.iter().map(|name| name.to_string_lossy().into_owned()).collect();
    if module == ["lib"] || module == ["main"] || module.last().is_some_and(|name| name == "mod") {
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
