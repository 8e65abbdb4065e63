//! `gen-debug`: the names and numbers of enums, as code and as a reference page.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use tera::context;

use crate::files::Generated;
use crate::scan::enums::Enum;
use crate::{scan, templates};

/// `DataType`'s extra columns, as `name,cell,..`. This crate cannot call the compiled methods, so
/// `kernels/tests/names.rs` holds the file against them.
const DATA_TYPE_FACTS: &str = include_str!("../data/data-type-facts.csv");

pub fn generate() -> Result<Vec<Generated>> {
    let mut files = Vec::new();
    let mut public = Vec::new();
    let exported = scan::exports::find("runtime/src/lib.rs")?;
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
        public.extend(enums.into_iter().filter(|named| exported.contains(&named.ident)));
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
    files.push(web_names(&public)?);
    Ok(files)
}

/// The names that the npm package takes and gives.
fn web_names(public: &[Enum]) -> Result<Generated> {
    const USED: [&str; 3] = ["DataLocation", "DataType", "LogLevel"];
    let enums: Vec<_> = public.iter().filter(|named| USED.contains(&&*named.ident)).collect();
    let width = |line: &'static str| {
        let mut cells = line.split(',');
        Some((cells.next()?, cells.next()?.parse::<u8>().ok()?))
    };
    let bits: Vec<_> = DATA_TYPE_FACTS.lines().filter_map(width).collect();
    Ok(Generated {
        path: "runtime/web/lib/generated/names.ts".into(),
        text: templates::WEB_NAMES.render(&context! { enums => &enums, bits => &bits })?,
    })
}

#[cfg(test)]
mod tests {
    use opweave_grammar::types::ELEMENTS;

    use super::*;

    #[test]
    fn a_kernel_can_list_every_data_type() {
        let mut listable: Vec<_> = ELEMENTS.iter().map(|(_, name)| name.to_lowercase()).collect();
        let mut defined: Vec<_> =
            DATA_TYPE_FACTS.lines().filter_map(|line| line.split(',').next()).collect();
        listable.sort();
        defined.sort();
        assert_eq!(listable, defined);
    }
}
