//! Finds the source folders that list too much to take in at a glance.

use std::collections::BTreeMap;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

pub const MAX_ENTRIES: usize = 20;
const SOURCE_ENDINGS: [&str; 9] = ["rs", "py", "pyi", "ts", "js", "mjs", "c", "wgsl", "tera"];

/// One line for each folder under `root` that has source files in or below it, and too many entries.
pub fn crowded(root: &Path) -> Vec<String> {
    let walk = WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| !is_clutter(entry));
    let paths: Vec<_> = walk.map(|entry| entry.unwrap().into_path()).collect();
    let mut counts = BTreeMap::<&Path, usize>::new();
    for folder in paths.iter().filter_map(|path| path.parent()) {
        *counts.entry(folder).or_default() += 1;
    }
    let is_source =
        |path: &Path| SOURCE_ENDINGS.iter().any(|&it| path.extension() == Some(it.as_ref()));
    let has_source = |folder| paths.iter().any(|path| path.starts_with(folder) && is_source(path));
    counts
        .into_iter()
        .filter(|&(folder, count)| count > MAX_ENTRIES && has_source(folder))
        .map(|(folder, count)| {
            format!("{} lists {count} entries", folder.strip_prefix(root).unwrap().display())
        })
        .collect()
}

/// What is hidden, built or installed.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.')
        || [".so", ".pyd"].iter().any(|ending| name.ends_with(ending))
        || ["target", "dist", "node_modules", "__pycache__"].contains(&&*name)
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| entry.path().join(mark).exists())
}
