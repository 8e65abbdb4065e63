//! `gen-debug`: the names and numbers of enums, as code and as a reference page.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use tera::context;

use crate::files::Generated;
use crate::{scan, templates};

/// `DataType`'s extra columns, as `name,cell,..`. A test of the kernels crate writes the file from
/// the compiled methods, which this crate cannot call.
const DATA_TYPE_FACTS: &str = include_str!("../data/data-type-facts.csv");

pub fn generate() -> Result<Vec<Generated>> {
    let mut files = Vec::new();
    let mut public = Vec::new();
    for (folder, has_registry) in [("kernels/src", true), ("runtime/src", false)] {
        let enums = scan::enums::find(Path::new(folder))?;
        files.push(Generated {
            path: format!("{folder}/generated/mod.rs").into(),
            text: templates::MODULE.render(&context! { has_registry => &has_registry })?,
        });
        files.push(Generated {
            path: format!("{folder}/generated/names.rs").into(),
            text: templates::NAMES.render(&context! { enums => &enums })?,
        });
        public.extend(enums.into_iter().filter(|named| named.is_public));
    }

    public.sort_by(|a, b| a.ident.cmp(&b.ident));
    let facts: BTreeMap<_, _> = DATA_TYPE_FACTS
        .lines()
        .filter_map(|line| line.split_once(','))
        .map(|(name, cells)| (name, cells.replace(',', " | ")))
        .collect();
    files.push(Generated {
        path: "docs/enums.md".into(),
        text: templates::ENUMS_PAGE.render(&context! { enums => &public, facts => &facts })?,
    });
    Ok(files)
}
