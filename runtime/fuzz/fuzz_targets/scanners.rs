//! Scans a Rust file for kernels, named enums and exports.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;

// xtask is no library, so its modules are compiled here. Only the generators read what they find.
#[path = "../../../xtask/src/scan/mod.rs"]
#[expect(dead_code)]
mod scan;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("a temporary folder"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = FOLDER.path().join("lib.rs");
    fs::write(&file, bytes).expect("the folder is writable");
    for whose in [scan::Whose::Project, scan::Whose::Author] {
        let tree = scan::Tree::read(FOLDER.path(), whose).expect("the folder is readable");
        drop(scan::kernels::find(&tree));
        drop(scan::enums::find(&tree));
        drop(scan::exports::find(&[("fuzzed", &tree)]));
    }
    // Otherwise every text that was ever parsed is kept, for its line numbers.
    proc_macro2::extra::invalidate_current_thread_spans();
});
