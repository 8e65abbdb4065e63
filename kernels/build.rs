//! Finds the shader templates.
//!
//! A symlink carries them into the packaged crate. In a checkout without symlinks the link is a
//! small file, and the folder is taken from where it lies.

use std::env;
use std::path::PathBuf;

fn main() {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets this"));
    // Relative, since cargo keeps this output when the package moves.
    let is_linked = package.join("templates").is_dir();
    let templates = if is_linked { "/templates" } else { "/../templates" };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=TEMPLATES={templates}");
}
