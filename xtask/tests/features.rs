//! maturin's build of the Python package shares wgpu with the workspace's.

use std::collections::BTreeSet;
use std::process::Command;

/// Each package of `cargo tree`, with the features that this selection gives it.
fn packages(selection: &str) -> BTreeSet<(String, String)> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--prefix=none", "--format={p}|{f}"]).args(selection.split(' '));
    let output = cargo.current_dir("..").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout).unwrap().replace(" (*)", "");
    let lines = listing.lines().filter_map(|line| line.split_once('|'));
    lines.map(|(package, features)| (package.into(), features.into())).collect()
}

#[test]
fn maturin_does_not_compile_wgpu_again() {
    let workspace = packages("--workspace --all-features");
    let maturin = packages("--edges=no-dev -p opweave-python --features=workspace-features");
    let costly = packages("--edges=no-dev -p wgpu");
    assert!(costly.iter().any(|(package, _)| package.starts_with("naga ")), "{costly:?}");

    for (package, features) in maturin.difference(&workspace) {
        let wanted: Vec<_> = workspace.iter().filter(|other| other.0 == *package).collect();
        assert!(
            !costly.iter().any(|other| other.0 == *package),
            "maturin builds {package} with {features:?}, and the workspace as {wanted:?}; \
             add the difference to `workspace-features` in runtime/python/Cargo.toml"
        );
    }
}
