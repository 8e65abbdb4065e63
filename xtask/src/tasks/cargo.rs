//! Reaches the rest of the workspace by running cargo.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use cargo_metadata::{Message, MetadataCommand};

use super::process::Run;

/// The executables that the tasks run.
pub struct Programs {
    pub opweave: PathBuf,
    pub demo: PathBuf,
}

impl Programs {
    /// Builds them with the features that [`test()`] selects, so that wgpu is compiled only once.
    /// It takes an example to turn on those of the dev-dependencies.
    pub fn build() -> Result<Self> {
        let messages = cargo("build")
            .args(["--workspace", "--all-features", "--example", "demo", "--bin", "opweave"])
            .arg("--message-format=json-render-diagnostics")
            .read()?;
        let mut built = Vec::new();
        for message in Message::parse_stream(messages.as_bytes()) {
            if let Message::CompilerArtifact(artifact) = message? {
                built.extend(artifact.executable.map(PathBuf::from));
            }
        }
        let find = |name: &str| {
            let path = built.iter().find(|path| path.file_stem().is_some_and(|stem| stem == name));
            path.cloned().with_context(|| format!("cargo built no executable `{name}`"))
        };
        Ok(Self { opweave: find("opweave")?, demo: find("demo")? })
    }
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
    Ok(MetadataCommand::new().no_deps().exec()?.target_directory.into())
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
