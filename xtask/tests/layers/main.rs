//! Holds the repository to the structure that `docs/architecture.md` describes.

mod folders;
mod modules;
mod planted;
mod rules;

use std::path::Path;

/// Each crate's source folder, and its layers. A module uses only the layers before its own.
const CRATES: &[(&str, &[&str])] = &[("kernels/src", KERNELS), ("runtime/src", RUNTIME)];

const KERNELS: &[&str] = &[
    "types",
    "host",
    "ir",
    "compile",
    "record",
    "primitives",
    "tracing",
    "ops",
    "generated",
    "registry",
];

const RUNTIME: &[&str] = &[
    "log",
    "graph",
    "onnx",
    "rewrite",
    "model",
    "plan",
    "gpu",
    "tune",
    "tensor",
    "source",
    "execute",
    "session",
    "ort",
    "check",
    "harness",
    "wgpu_31",
    "generated",
    "fuzzing",
];

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

#[test]
fn each_crate_keeps_to_its_layers() {
    for (folder, layers) in CRATES {
        let faults = rules::faults(&repository().join(folder), layers);
        assert!(faults.is_empty(), "in {folder}:\n{}", faults.join("\n"));
    }
}

#[test]
fn no_other_crate_imports_in_a_circle() {
    let crates = [
        "kernel-macros",
        "kernel-macros/grammar",
        "runtime/c",
        "runtime/cli",
        "runtime/generate",
        "runtime/python",
        "runtime/web",
        "xtask",
    ];
    for folder in crates {
        let faults = rules::circles(&repository().join(folder).join("src"));
        assert!(faults.is_empty(), "in {folder}:\n{}", faults.join("\n"));
    }
}

#[test]
fn no_source_folder_is_crowded() {
    let faults = folders::crowded(repository());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
