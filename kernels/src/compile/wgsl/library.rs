//! Links the functions of `templates/wgsl/library` into the shaders that name them.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::embed;

const FILES: [&str; 4] = [
    embed!("library/float.wgsl"),
    embed!("library/integer.wgsl"),
    embed!("library/wide.wgsl"),
    embed!("library/packing.wgsl"),
];

/// Each item with its comment, by name. An empty line ends an item, unless an indented one follows.
static ITEMS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let items = FILES.iter().flat_map(|file| items_of(file));
    items.filter_map(|item| Some((declared_names(item).next()?, item))).collect()
});

fn items_of(file: &str) -> impl Iterator<Item = &str> {
    let gaps = file.match_indices("\n\n").map(|(at, gap)| at + gap.len());
    let ends = gaps.filter(|&end| !file[end..].starts_with(' ')).chain([file.len()]);
    ends.scan(0, |start, end| Some(&file[std::mem::replace(start, end)..end]))
}

/// The library items that `shader` uses but does not declare, with those that they use.
pub(super) fn items_for(shader: &str) -> Vec<&'static str> {
    let mut declared: FxHashSet<&str> = declared_names(shader).collect();
    let mut needed = Vec::new();
    let mut unread = vec![shader];
    while let Some(text) = unread.pop() {
        for word in code_lines(text).flat_map(words) {
            if let Some(&item) = ITEMS.get(word)
                && declared.insert(word)
            {
                needed.push(item);
                unread.push(item);
            }
        }
    }
    needed
}

fn declared_names(text: &str) -> impl Iterator<Item = &str> {
    code_lines(text).filter_map(|line| {
        let mut words = words(line);
        matches!(words.next()?, "fn" | "const" | "struct").then(|| words.next())?
    })
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split("//").next())
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
