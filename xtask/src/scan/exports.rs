//! Finds the names that a crate's root re-exports.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use syn::{Item, UseTree, Visibility};

/// The last word of each path in a `pub use` of the file `root`, or of a public module within it.
pub fn find(root: &str) -> Result<BTreeSet<String>> {
    let text = fs::read_to_string(root).with_context(|| format!("cannot read {root}"))?;
    let file = syn::parse_file(&text).with_context(|| root.to_owned())?;
    Ok(file.items.iter().flat_map(exported).collect())
}

fn exported(item: &Item) -> Vec<String> {
    match item {
        Item::Use(item) if matches!(item.vis, Visibility::Public(_)) => leaves(&item.tree),
        Item::Mod(module) if matches!(module.vis, Visibility::Public(_)) => {
            module.content.iter().flat_map(|(_, items)| items).flat_map(exported).collect()
        }
        _ => Vec::new(),
    }
}

fn leaves(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Path(path) => leaves(&path.tree),
        UseTree::Group(group) => group.items.iter().flat_map(leaves).collect(),
        UseTree::Name(name) => vec![name.ident.to_string()],
        UseTree::Rename(rename) => vec![rename.ident.to_string()],
        UseTree::Glob(_) => Vec::new(),
    }
}
