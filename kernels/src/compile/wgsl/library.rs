//! The functions, constants and structures of `templates/wgsl/library`, which shaders import.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::ir::embed;

const FILES: [&str; 6] = [
    embed!("library/float.wgsl"),
    embed!("library/integer.wgsl"),
    embed!("library/wide.wgsl"),
    embed!("library/double.wgsl"),
    embed!("library/double_functions.wgsl"),
    embed!("library/packing.wgsl"),
];

/// Each item with its comment, by name. An empty line ends an item, unless an indented one follows.
static ITEMS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let items = FILES.iter().flat_map(|file| items_of(file));
    items.filter_map(|item| Some((item.lines().find_map(name_defined_by)?, item))).collect()
});

fn items_of(file: &str) -> impl Iterator<Item = &str> {
    let gaps = file.match_indices("\n\n").map(|(at, gap)| at + gap.len());
    let ends = gaps.filter(|&end| !file[end..].starts_with(' ')).chain([file.len()]);
    ends.scan(0, |start, end| Some(&file[std::mem::replace(start, end)..end]))
}

/// The items called `imports` and those that they use, less those that the shader `has`.
pub(super) fn resolve<'a>(
    imports: BTreeSet<&'a str>,
    mut has: BTreeSet<&'a str>,
) -> Result<Vec<&'static str>, String> {
    let (mut wanted, mut items) = (Vec::from_iter(imports), Vec::new());
    while let Some(name) = wanted.pop() {
        if has.insert(name) {
            let item = *ITEMS.get(name).ok_or_else(|| format!("the library has no {name}"))?;
            wanted.extend(item.lines().flat_map(names_used_by).map(|used| -> &str { used }));
            items.push(item);
        }
    }
    Ok(items)
}

/// The function, constant or structure that a line begins.
pub(super) fn name_defined_by(line: &str) -> Option<&str> {
    let mut words = words(line);
    matches!(words.next()?, "fn" | "const" | "struct").then(|| words.next())?
}

/// The items of the library that a line names.
pub(super) fn names_used_by(line: &str) -> impl Iterator<Item = &str> {
    words(line).filter(|word| ITEMS.contains_key(word))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let code = line.split("//").next().unwrap_or_default();
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Some variants of a template render only on adapters that few tests run on.
    #[test]
    fn each_template_imports_the_items_that_it_names() -> std::io::Result<()> {
        let mut count = 0;
        for family in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), env!("TEMPLATES"), "/wgsl"))?
        {
            for file in fs::read_dir(family?.path())? {
                let path = file?.path();
                if path.extension() != Some("tera".as_ref()) {
                    continue;
                }
                let text = fs::read_to_string(&path)?;
                // Tera's comments are no code either.
                let pieces = text.split("{#").filter_map(|piece| piece.rsplit("#}").next());
                let (imports, code): (Vec<_>, Vec<_>) = pieces
                    .flat_map(str::lines)
                    .partition(|line| line.trim().starts_with("import "));
                let [imported, named] = [imports, code].map(|lines| {
                    lines.into_iter().flat_map(names_used_by).collect::<BTreeSet<_>>()
                });
                assert_eq!(imported, named, "imported and named by {}", path.display());
                count += imported.len();
            }
        }
        assert!(count > 0);
        Ok(())
    }
}
