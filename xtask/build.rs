//! Finds what this crate shares with the rest of the workspace.
//!
//! Symlinks carry those folders into the packaged crate. In a checkout without symlinks each link
//! is a small file, and the folder is taken from where it lies.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=TEMPLATES={}", shared("templates", "../templates").display());

    let grammar = shared("grammar", "../kernel-macros/src/grammar").join("mod.rs");
    fs::write(folder("OUT_DIR").join("grammar.rs"), format!("#[path = {grammar:?}] mod grammar;"))
}

fn shared(link: &str, target: &str) -> PathBuf {
    let package = folder("CARGO_MANIFEST_DIR");
    package.join(if package.join(link).is_dir() { link } else { target })
}

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).expect("cargo sets this for build scripts").into()
}
