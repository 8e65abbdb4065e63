//! The checks find faults that are planted in a small crate, and nothing else.

use std::fs;

use tempfile::TempDir;

use crate::folders::{self, MAX_ENTRIES};
use crate::rules;

const SOUND: [(&str, &str); 7] = [
    ("lib.rs", "mod low; mod high; pub use low::A; pub mod face { pub use crate::high::run; }"),
    ("low/mod.rs", "mod a; mod b; mod deep; pub use self::a::A; pub use b::B as Bee;"),
    ("low/a.rs", "pub struct A;"),
    ("low/b.rs", "use super::A; pub struct B(A); impl A { fn b() {} }"),
    ("low/deep/mod.rs", "mod c; pub use c::C;"),
    ("low/deep/c.rs", "use crate::low::Bee; pub struct C(Bee);"),
    ("high.rs", "use crate::low::{self, A}; pub fn run() {} impl From<u8> for A {}"),
];

fn folder(files: impl IntoIterator<Item = (String, String)>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (file, text) in files {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let before = fs::read_to_string(&path).unwrap_or_default();
        fs::write(path, before + &text + "\n").unwrap();
    }
    folder
}

/// The faults of the sound crate once `line` is added to `file`.
fn faults_with(file: &str, line: &str) -> Vec<String> {
    let files = SOUND.into_iter().chain([(file, line)]);
    let source = folder(files.map(|(file, text)| (file.into(), text.into())));
    rules::faults(source.path(), &["low", "high"])
}

#[test]
fn each_planted_fault_is_found() {
    let upward = "low/a.rs:2: low may not use high::run";
    let through_root = "high.rs:2: crate::A goes through lib.rs";
    let pair = "a circle: low::a uses low::b (low/a.rs:2) uses low::a (low/b.rs:1)";
    let cases = [
        ("low/a.rs", "use crate::high::run;", upward),
        ("low/a.rs", "use {std::fmt, crate::{high::{run as go}}};", upward),
        ("low/a.rs", "fn f() { crate::high::run() }", upward),
        ("low/a.rs", "fn f() { assert!(super::super::high::run()) }", upward),
        ("low/a.rs", "mod tests { use super::super::super::high::run; }", upward),
        ("high.rs", "use crate::A;", through_root),
        ("high.rs", "fn f(a: super::A) {}", through_root),
        ("high.rs", "fn f(a: ::opweave::A) {}", through_root),
        ("high.rs", "use crate::*;", "high.rs:2: crate::* goes through lib.rs"),
        ("high.rs", "use crate::face::run;", "high.rs:2: crate::face::run goes through lib.rs"),
        ("high.rs", "impl<T> low::A<T> {}", "high.rs:2: A belongs to another layer"),
        ("low/a.rs", "use super::b::B;", pair),
        ("low/a.rs", "fn f(b: crate::low::Bee) {}", pair),
        (
            "low/a.rs",
            "use super::deep::C;",
            "a circle: low::a uses low::deep (low/a.rs:2) uses low::b (low/deep/c.rs:1) \
             uses low::a (low/b.rs:1)",
        ),
        ("lib.rs", "fn helper() {}", "helper is in no layer"),
        ("stray.rs", "struct Stray;", "stray::Stray is in no layer"),
    ];
    for (file, line, fault) in cases {
        assert_eq!(faults_with(file, line), [fault], "{line} in {file}");
    }
}

#[test]
fn what_only_looks_like_a_fault_passes() {
    let lines = [
        "// use crate::high::run;",
        "/// See [`run`](crate::high::run).\npub(crate) fn f() -> &'static str { \"crate::A\" }",
        "macro_rules! make { () => { $crate::A } }",
        "fn f() -> impl Iterator<Item = u8> + use<> { std::iter::empty() }",
        "mod tests { use super::*; }",
    ];
    for line in lines {
        assert_eq!(faults_with("low/a.rs", line), [""; 0], "{line}");
    }
}

#[test]
fn a_layer_that_is_gone_is_noticed() {
    let source = folder([("lib.rs".into(), String::new())]);
    assert_eq!(rules::faults(source.path(), &["low"]), ["the layer low does not exist"]);
}

#[test]
fn only_a_source_folder_with_too_many_entries_is_crowded() {
    let fill = |pattern: &'static str, count| {
        (0..count)
            .map(move |number: usize| (pattern.replace('#', &number.to_string()), String::new()))
    };
    let over = ["files/#.py", "folders/#/mod.rs", "data/#.onnx", "node_modules/#.js", "full/.#.rs"];
    let files = over.into_iter().flat_map(|pattern| fill(pattern, MAX_ENTRIES + 1));
    let root = folder(files.chain(fill("full/#.rs", MAX_ENTRIES)));
    assert_eq!(
        folders::crowded(root.path()),
        ["files lists 21 entries", "folders lists 21 entries"]
    );
}
