//! Reaches the rest of the workspace by running cargo.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::process::Run;

/// One of cargo's profiles.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Dev,
    Release,
}

/// The executables that the tasks run.
pub struct Programs {
    pub opweave: PathBuf,
    pub demo: PathBuf,
}

impl Programs {
    pub fn build(profile: Profile) -> Result<Self> {
        let built = build(profile, &["--bin", "opweave"])?;
        let find = |name: &str| {
            let mut executables = built.iter().filter_map(|artifact| artifact.executable.clone());
            executables
                .find(|path| path.file_stem().is_some_and(|stem| stem == name))
                .with_context(|| format!("cargo built no executable `{name}`"))
        };
        Ok(Self { opweave: find("opweave")?, demo: find("demo")? })
    }
}

/// Builds the native module of the Python package, and gives the path of that library.
///
/// maturin would select features for that package alone, and so compile wgpu a second time.
pub fn build_python_module(profile: Profile) -> Result<PathBuf> {
    let name = format!("{DLL_PREFIX}opweave_python{DLL_SUFFIX}");
    // As a target of its own, the macro would be compiled anew, and so would all that uses it.
    let built = build(profile, &["--lib", "--exclude", "opweave-macros"])?;
    let mut files = built.into_iter().flat_map(|artifact| artifact.filenames);
    files.find(|path| path.ends_with(&name)).with_context(|| format!("cargo built no {name}"))
}

/// What cargo says of a target that it has built.
#[derive(Deserialize)]
struct Artifact {
    executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
}

/// Builds `targets` with the features that [`test()`] selects, so that wgpu is compiled only once.
/// It takes an example to turn on those of the dev-dependencies.
fn build(profile: Profile, targets: &[&str]) -> Result<Vec<Artifact>> {
    let messages = cargo("build")
        .args(["--workspace", "--all-features", "--example", "demo"])
        .args(targets)
        .args((profile == Profile::Release).then_some("--release"))
        .arg("--message-format=json-render-diagnostics")
        .read()?;
    Ok(messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// Runs the Rust tests of the whole workspace, or of the packages that `args` name.
pub fn test(args: &[OsString]) -> Result<()> {
    let names_package = args
        .iter()
        .map(|argument| argument.to_string_lossy())
        .any(|argument| argument.starts_with("-p") || argument.starts_with("--package"));
    let scope = (!names_package).then_some("--workspace");
    if cfg!(windows) {
        // cargo writes this program anew for its tests. While it runs, Windows only lets it move.
        let program = env::current_exe()?;
        fs::rename(&program, program.with_extension("old"))?;
    }
    cargo("test").args(scope).arg("--all-features").args(args).run()
}

/// Where cargo builds: `target`, unless it is configured otherwise.
pub fn target_folder() -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Metadata {
        target_directory: PathBuf,
    }

    let metadata = cargo("metadata").args(["--format-version=1", "--no-deps"]).read()?;
    Ok(serde_json::from_str::<Metadata>(&metadata)?.target_directory)
}

pub fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.arg(subcommand);
    forget_this_package(&mut command);
    command
}

/// Removes what `cargo run` told this process about its own package. Some build scripts watch
/// those variables, and would run again whenever xtask and a plain cargo take turns.
pub fn forget_this_package(command: &mut Command) {
    for (name, _) in env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}
