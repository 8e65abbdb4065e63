//! Finds or installs a Rust that compiles to WebAssembly.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::cargo;
use super::process::Run;

pub const TARGET: &str = "wasm32-unknown-unknown";

/// The Rust in use, or conda-forge's in this folder.
pub struct Toolchain(Option<PathBuf>);

impl Toolchain {
    /// Adds the target with rustup. Where that fails, it installs conda-forge's Rust in `folder`.
    pub fn prepare(folder: PathBuf) -> Result<Self> {
        if has_target("rustc") {
            return Ok(Self(None));
        }
        if has_target(folder.join("bin/rustc")) {
            return Ok(Self(Some(folder)));
        }
        let added = Command::new("rustup").args(["target", "add", TARGET]).run();
        if added.is_ok() && has_target("rustc") {
            return Ok(Self(None));
        }

        let mut managers = ["micromamba", "mamba", "conda"].into_iter();
        let manager = managers.find(|name| which::which(name).is_ok());
        let manager = manager.with_context(|| {
            format!("install Rust's standard library for {TARGET}, then try again")
        })?;
        eprintln!("rustup cannot add {TARGET}, so conda-forge's Rust goes to {}", folder.display());
        Command::new(manager)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
            .arg("--prefix")
            .arg(&folder)
            .arg(concat!("rust>=", env!("CARGO_PKG_RUST_VERSION")))
            .arg(format!("rust-std-{TARGET}"))
            .run()?;
        Ok(Self(Some(folder)))
    }

    /// `cargo subcommand` for the package's module.
    pub fn cargo(&self, subcommand: &str) -> Result<Command> {
        let mut command = match &self.0 {
            None => cargo::cargo(subcommand),
            Some(folder) => {
                let (bin, path) = (folder.join("bin"), env::var_os("PATH").unwrap_or_default());
                let mut command = Command::new(bin.join("cargo"));
                cargo::forget_this_package(&mut command);
                let path = env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?;
                command.env("PATH", path).env_remove("CARGO").arg(subcommand);
                command
            }
        };
        command.args(["--package", "opweave-web", "--target", TARGET]);
        Ok(command)
    }
}

fn has_target(rustc: impl AsRef<Path>) -> bool {
    let mut command = Command::new(rustc.as_ref());
    let folder = command.args(["--print", "target-libdir", "--target", TARGET]).read();
    folder.is_ok_and(|folder| Path::new(folder.trim_end()).is_dir())
}
