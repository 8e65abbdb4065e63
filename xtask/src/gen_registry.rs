//! `gen-registry`: the lists of built-in kernels and of the modules that hold them.

use anyhow::Result;
use serde::Serialize;

use crate::catalog::Catalog;
use crate::files::Generated;
use crate::scan::Tree;
use crate::templates;

/// The folder with a folder for each family of operators.
pub const FAMILIES: &str = "kernels/src/ops";

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Line<'a> {
    function: &'a str,
    domain: &'a str,
    op: &'a str,
    versions: String,
}

pub fn generate(kernels: &Tree, catalog: &Catalog) -> Result<Vec<Generated>> {
    let mut files = modules(kernels)?;
    files.push(registry(catalog)?);
    Ok(files)
}

/// Declares each file and folder of kernels, so that adding one takes no other edit.
///
/// A folder whose `mod.rs` is written by hand declares its own modules.
fn modules(kernels: &Tree) -> Result<Vec<Generated>> {
    let mut files = Vec::new();
    for (folder, modules) in kernels.folders.iter().filter(|it| it.0.starts_with(FAMILIES)) {
        let text = templates::OPS.render(&tera::context! { modules => modules })?;
        files.push(Generated { path: folder.join("mod.rs"), text });
    }
    Ok(files)
}

fn registry(catalog: &Catalog) -> Result<Generated> {
    let mut kernels: Vec<_> = catalog
        .entries
        .iter()
        .map(|entry| Line {
            function: &entry.function,
            domain: &entry.domain,
            op: &entry.op,
            versions: entry.versions.to_string(),
        })
        .collect();
    kernels.sort();
    let text = templates::REGISTRY.render(&tera::context! { kernels => &kernels })?;
    Ok(Generated { path: "kernels/src/generated/registry.rs".into(), text })
}
