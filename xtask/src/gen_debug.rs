//! `gen-debug`: the names and numbers of enums, as code and as a reference page.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use tera::context;

use crate::files::Generated;
use crate::scan::enums::Enum;
use crate::scan::{self, Tree, Whose};
use crate::templates::{self, Template};
use crate::{KERNELS_CRATE, c_functions, element_types};

const RUNTIME_CRATE: &str = "runtime/src";
/// The enums whose names the npm package takes and gives.
const ON_THE_WEB: [&str; 3] = ["DataLocation", "DataType", "LogLevel"];
/// Those of `opweave.h`.
const IN_C: [&str; 2] = ["AdapterKind", "Tier"];

pub fn generate(kernels: &Tree) -> Result<Vec<Generated>> {
    let runtime = Tree::read(Path::new(RUNTIME_CRATE), Whose::Project)?;
    let crates = [("opweave", &runtime), ("opweave_kernels", kernels)];
    let exports = scan::exports::find(&crates);

    let mut files = Vec::new();
    let mut public = Vec::new();
    for ((name, tree), folder) in crates.into_iter().zip([RUNTIME_CRATE, KERNELS_CRATE]) {
        let enums = scan::enums::find(tree)?;
        let context = context! { enums => &enums, has_registry => &(folder == KERNELS_CRATE) };
        files.push(file(&format!("{folder}/generated/mod.rs"), templates::MODULE, &context)?);
        files.push(file(&format!("{folder}/generated/names.rs"), templates::NAMES, &context)?);
        public.extend(enums.into_iter().filter_map(|named| {
            let ident = exports.get(&format!("{name}::{}", named.path.replace("r#", "")))?.clone();
            Some(Enum { ident, ..named })
        }));
    }
    public.sort_by(|a, b| a.ident.cmp(&b.ident));
    files.extend(for_users(&public)?);
    files.extend(c_functions::page()?);
    Ok(files)
}

/// The reference page, and the tables of the front ends.
fn for_users(enums: &[Enum]) -> Result<[Generated; 6]> {
    let data_type = enums.iter().find(|named| named.ident == "DataType");
    let types = data_type.map(element_types::of).unwrap_or_default();
    let facts: BTreeMap<_, _> = types.iter().map(|it| (it.name, &it.cells)).collect();
    let on_the_web: Vec<_> = enums.iter().filter(|it| ON_THE_WEB.contains(&&*it.ident)).collect();
    let in_c: Vec<_> = enums.iter().filter(|it| IN_C.contains(&&*it.ident)).collect();

    let header = context! { enums => &in_c };
    let page = context! { enums => enums, facts => &facts };
    let tables = context! { enums => &on_the_web, types => &types };
    Ok([
        file("docs/enums.md", templates::ENUMS_PAGE, &page)?,
        file("runtime/web/lib/generated/names.ts", templates::WEB_NAMES, &tables)?,
        file("runtime/python/opweave/_generated.py", templates::PYTHON_TYPES, &tables)?,
        file("runtime/python/src/generated.rs", templates::ONNX_NAMES, &tables)?,
        file("runtime/c/include/opweave.h", templates::C_HEADER, &header)?,
        file("runtime/c/src/generated.rs", templates::C_NAMES, &header)?,
    ])
}

fn file(path: &str, template: Template, context: &tera::Context) -> Result<Generated> {
    Ok(Generated { path: path.into(), text: template.render(context)? })
}
