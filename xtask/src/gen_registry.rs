//! `gen-registry`: the lists of built-in kernels and of the modules that hold them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use crate::catalog::Catalog;
use crate::files::Generated;
use crate::{scan, templates};

/// The folder with a file for each family of operators.
pub const FAMILIES: &str = "kernels/src/ops";

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Line<'a> {
    function: &'a str,
    domain: &'a str,
    op: &'a str,
    versions: String,
}

pub fn generate(catalog: &Catalog) -> Result<Vec<Generated>> {
    Ok(vec![modules()?, registry(catalog)?])
}

/// Declares each file and folder of kernels, so that adding one takes no other edit.
fn modules() -> Result<Generated> {
    let sources = scan::sources(Path::new(FAMILIES))?;
    let modules: BTreeSet<_> = sources.iter().filter_map(|source| source.module.first()).collect();
    let text = templates::OPS.render(&tera::context! { modules => &modules })?;
    Ok(Generated { path: format!("{FAMILIES}/mod.rs").into(), text })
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
