//! Finds the templates.
//!
//! A symlink carries them into the packaged crate. In a checkout without symlinks the link is a
//! small file, and the folder is taken from where it lies.

use std::path::Path;

fn main() {
    // Relative to `src`, since cargo keeps this output when the package moves.
    let is_linked = Path::new("templates").is_dir();
    let templates = if is_linked { "../templates" } else { "../../templates" };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=TEMPLATES={templates}");
}
