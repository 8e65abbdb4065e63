//! `gen-registry`: the list of built-in kernels.

use anyhow::Result;
use serde::Serialize;

use crate::catalog::Catalog;
use crate::files::Generated;
use crate::templates;

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Line<'a> {
    function: &'a str,
    domain: &'a str,
    op: &'a str,
    versions: String,
}

pub fn generate(catalog: &Catalog) -> Result<Generated> {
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
