//! `gen-docs`: the table of operators.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use opweave_grammar::types;
use serde::Serialize;

use crate::catalog::{Catalog, Entry};
use crate::files::Generated;
use crate::scan::Whose;
use crate::{markdown, missing, templates};

pub const PAGE: &str = "docs/operators.md";

const STANDARD_DOMAIN: &str = "ai.onnx";
/// The domain of the kernels that only rewrites emit.
const INTERNAL_DOMAIN: &str = "opweave";

#[derive(Serialize)]
struct Row {
    op: String,
    opsets: String,
    types: String,
    comments: String,
}

#[derive(Serialize)]
struct Group {
    name: &'static str,
    members: &'static [&'static str],
}

pub fn generate(catalog: &Catalog, path: PathBuf) -> Result<Generated> {
    Ok(Generated { path, text: render(catalog)? })
}

pub fn render(catalog: &Catalog) -> Result<String> {
    let entries = &catalog.entries;
    let rows: Vec<_> = entries.chunk_by(|a, b| a.op == b.op).map(row).collect();
    let groups: Vec<_> =
        types::GROUPS.iter().map(|&(name, members)| Group { name, members }).collect();

    // Only the built-in kernels are measured against the standard.
    let is_project = catalog.whose == Whose::Project;
    let (internal, counted): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| is_project && entry.domain == INTERNAL_DOMAIN);
    let mut by_domain = BTreeMap::<&str, BTreeSet<&str>>::new();
    for entry in &counted {
        by_domain.entry(&entry.domain).or_default().insert(&entry.op);
    }
    let supported: BTreeSet<_> = counted.iter().map(|entry| (&*entry.domain, &*entry.op)).collect();
    let mut standard = missing::defined_by_onnx();
    standard.retain(|&(domain, _)| domain == STANDARD_DOMAIN);
    let (present, absent): (Vec<&(&str, &str)>, Vec<_>) =
        standard.iter().partition(|op| supported.contains(op));
    let counts: Vec<_> = by_domain
        .iter()
        .map(|(domain, ops)| format!("{} in {}", ops.len(), text(domain)))
        .collect();

    templates::OPERATORS_PAGE.render(&tera::context! {
        is_project => &is_project,
        has_internal => &!internal.is_empty(),
        rows => &rows,
        groups => &groups,
        operators => &counted.chunk_by(|a, b| a.op == b.op).count(),
        kernels => &counted.len(),
        counts => &counts,
        standard => &standard.len(),
        supported => &present.len(),
        missing => &absent.iter().map(|(_, op)| op).collect::<Vec<_>>(),
        gaps => &missing::gaps(&supported),
    })
}

/// The row for all `kernels` of one operator name.
fn row(kernels: &[Entry]) -> Row {
    let all: Vec<_> = kernels.iter().collect();
    let has_one_domain = kernels.iter().all(|kernel| kernel.domain == kernels[0].domain);
    // A cell gives each value once, and says where it holds unless that is everywhere.
    let cell = |values: Vec<(&Entry, String)>| {
        let mut groups: Vec<(String, Vec<&Entry>)> = Vec::new();
        for (kernel, value) in values.into_iter().filter(|(_, value)| !value.is_empty()) {
            match groups.iter_mut().find(|group| group.0 == value) {
                Some(group) => group.1.push(kernel),
                None => groups.push((value, vec![kernel])),
            }
        }
        let parts = groups.into_iter().map(|(value, holders)| match opsets(&holders) {
            scope if scope == opsets(&all) => value,
            _ if has_one_domain => format!("{}: {value}", ranges(&holders)),
            scope => format!("{scope}: {value}"),
        });
        parts.collect::<Vec<_>>().join("; ")
    };

    let same_opsets = kernels.chunk_by(|a, b| a.domain == b.domain && a.versions == b.versions);
    Row {
        op: text(&kernels[0].op),
        opsets: opsets(&all),
        types: cell(same_opsets.map(|kernels| (&kernels[0], type_names(kernels))).collect()),
        comments: cell(kernels.iter().map(|kernel| (kernel, comment(kernel))).collect()),
    }
}

/// `ai.onnx(7-12,13,14+); com.microsoft(1+)`
fn opsets(kernels: &[&Entry]) -> String {
    let domains = kernels.chunk_by(|a, b| a.domain == b.domain);
    let cells = domains.map(|kernels| format!("{}({})", text(&kernels[0].domain), ranges(kernels)));
    cells.collect::<Vec<_>>().join("; ")
}

/// `7-12,13,14+`
fn ranges(kernels: &[&Entry]) -> String {
    let mut ranges: Vec<_> = kernels.iter().map(|kernel| kernel.versions.to_string()).collect();
    ranges.dedup();
    ranges.join(",")
}

/// The types that `kernels` accept between them, less those that a listed group holds.
fn type_names(kernels: &[Entry]) -> String {
    if kernels.iter().any(|kernel| kernel.types.0.is_empty()) {
        return "any".to_owned();
    }
    let listed: Vec<_> = kernels.iter().flat_map(|kernel| kernel.types.0.clone()).collect();
    let is_covered = |name| listed.iter().any(|&other| other != name && types::covers(other, name));
    let names = types::names().filter(|name| listed.contains(name) && !is_covered(*name));
    names.collect::<Vec<_>>().join(", ")
}

/// A kernel's note, and the builds that have it unless that is all.
fn comment(kernel: &Entry) -> String {
    let note = text(&kernel.note);
    if kernel.condition.holds().is_some() {
        return note;
    }
    let condition = markdown::cell(&markdown::code_span(&format!("cfg({})", kernel.condition)));
    format!("{note}{}only with {condition}", if note.is_empty() { "" } else { ", " })
}

fn text(raw: &str) -> String {
    markdown::cell(&markdown::text(raw))
}
