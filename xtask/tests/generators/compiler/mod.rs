//! Asks rustc which kernels and enums a crate has, to hold the scan against its answer.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::checkout::Checkout;

/// The least that generated code needs of a crate's root.
const ROOT: &str = include_str!("root.rs");

/// The library that `macros.rs` compiles to.
static MACROS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut rustc = rustc(Path::new("tests/generators/compiler/macros.rs"), folder);
    assert!(rustc.arg("--crate-type=proc-macro").status().unwrap().success());
    folder.join(format!("{DLL_PREFIX}macros{DLL_SUFFIX}"))
});

/// What the compiler gave to the macros, by sorted names.
pub struct Expansion {
    pub kernels: Vec<String>,
    pub enums: Vec<String>,
    /// What it said, if it failed after that.
    errors: Option<String>,
}

fn rustc(root: &Path, output: &Path) -> Command {
    let mut command = Command::new("rustc");
    command.arg(root).args(["--edition=2024", "--allow=warnings", "--out-dir"]).arg(output);
    command
}

fn expand(root: &Path, arguments: &[&str]) -> Expansion {
    let folder = tempfile::tempdir().unwrap();
    let macros = format!("--extern=opweave_macros={}", MACROS.display());
    let mut rustc = rustc(root, folder.path());
    let output = rustc.args(["--emit=metadata", &macros]).args(arguments).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let names = |kind| sorted(printed.lines().filter_map(|line| line.strip_prefix(kind)));
    let errors = (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap());
    Expansion { kernels: names("kernel "), enums: names("enum "), errors }
}

impl Checkout {
    /// A checkout whose crate of kernels has these files, and compiles once `gen` has run.
    pub fn of_crate(files: &[(&str, &str)]) -> Self {
        let checkout = Self::empty();
        checkout.write("runtime/src/lib.rs", "");
        checkout.write("kernels/src/lib.rs", ROOT);
        checkout.write("kernels/src/ops/empty.rs", "");
        for &(file, text) in files {
            let rest = if file == "lib.rs" { ROOT } else { "" };
            checkout.write(&format!("kernels/src/{file}"), format!("{text}\n{rest}"));
        }
        checkout
    }

    /// Compiles the crate of kernels, and then its tests. Both must succeed.
    #[track_caller]
    pub fn compile(&self) -> Expansion {
        let root = self.path("kernels/src/lib.rs");
        let [library, tests] = ["--crate-type=lib", "--test"].map(|kind| expand(&root, &[kind]));
        if let Some(errors) = library.errors.as_ref().or(tests.errors.as_ref()) {
            panic!("{errors}");
        }
        library
    }
}

/// The functions that a generated `registry.rs` lists.
pub fn registered_kernels(code: &str) -> Vec<String> {
    let paths = code.lines().filter_map(|line| Some(line.split_once("::KERNEL,")?.0));
    sorted(paths.filter_map(|path| path.rsplit("::").next()))
}

/// The enums that a generated `names.rs` names.
pub fn named_enums(code: &str) -> Vec<String> {
    let paths = code.lines().filter_map(|line| line.strip_prefix("impl Named for "));
    sorted(paths.filter_map(|path| path.trim_end_matches(" {").rsplit("::").next()))
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<_> = names.map(String::from).collect();
    names.sort();
    names
}

/// `kernels/tests/registry.rs` holds the domains and versions of the same list against the real
/// macro's. Only this test can see a kernel that the scan misses.
#[test]
fn this_checkouts_registry_has_all_that_the_compiler_builds() {
    // Without its dependencies the crate fails, but only after its macros are expanded.
    let built = expand(Path::new("../kernels/src/lib.rs"), &["--crate-type=lib"]);
    let generated = |file| fs::read_to_string(format!("../kernels/src/generated/{file}")).unwrap();
    assert!(built.kernels.iter().any(|kernel| kernel == "relu"), "{:?}", built.errors);
    assert_eq!(registered_kernels(&generated("registry.rs")), built.kernels);
    assert_eq!(named_enums(&generated("names.rs")), built.enums);
}
