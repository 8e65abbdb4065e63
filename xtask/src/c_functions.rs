//! The table in `docs/c.md` of the functions that the C library has.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use regex::Regex;

use crate::files::Generated;

const PAGE: &str = "docs/c.md";
const TABLES: &str = "runtime/c/src/table";
/// The page is written by hand down to this line.
const MARK: &str = "<!-- `cargo xtask gen-debug` writes the rest of this page. -->\n";

/// The page with a fresh table, in a checkout that has the library.
pub fn page() -> Result<Option<Generated>> {
    if !Path::new(TABLES).exists() {
        return Ok(None);
    }
    let (working, ignored) =
        (read(&format!("{TABLES}/working.rs"))?, read(&format!("{TABLES}/ignored.rs"))?);
    let topic = Regex::new(r#"(?s)\n    "([^"]+)" \{(.*?)\n    \}"#)?;
    let entry = Regex::new(r"(?m)^ {8}(\w+) (?:=|->)")?;
    let mut rows: Vec<(&str, Vec<&str>)> = Vec::new();
    for (_, [title, entries]) in topic.captures_iter(&working).map(|it| it.extract()) {
        rows.push((title, entry.captures_iter(entries).map(|it| it.extract::<1>().1[0]).collect()));
    }
    let (_, names) = ignored.split_once("\nignored! {").context("no function is ignored")?;
    rows.push((
        "Accepted, with no effect",
        names.split_whitespace().filter(|it| *it != "}").collect(),
    ));

    let page = read(PAGE)?;
    let (by_hand, _) = page.split_once(MARK).with_context(|| format!("{PAGE} lacks {MARK}"))?;
    let count: usize = rows.iter().map(|(_, names)| names.len()).sum();
    let mut text = format!("{by_hand}{MARK}\n| Topic | The {count} functions |\n|---|---|\n");
    for (title, names) in rows {
        writeln!(text, "| {title} | `{}` |", names.join("`, `"))?;
    }
    Ok(Some(Generated { path: PAGE.into(), text }))
}

fn read(path: &str) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    Ok(text.replace("\r\n", "\n"))
}
