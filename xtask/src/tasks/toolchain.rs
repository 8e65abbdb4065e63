//! Finds or installs a Rust that compiles for another target.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::cargo;
use super::process::Run;

/// The targets whose standard library conda-forge has for a recent Rust. Others compile theirs.
const PACKAGED: [&str; 3] =
    ["aarch64-apple-darwin", "wasm32-unknown-unknown", "x86_64-pc-windows-msvc"];

#[derive(Default)]
pub struct Toolchain {
    /// Where conda-forge's Rust is, if the one in use lacks the target.
    folder: Option<PathBuf>,
    compiles_std: bool,
}

impl Toolchain {
    /// Adds `target` with rustup. Where that fails, it installs conda-forge's Rust in `folder`.
    pub fn prepare(target: &str, folder: PathBuf) -> Result<Self> {
        if has_target("rustc", target) {
            return Ok(Self::default());
        }
        let compiles_std = !PACKAGED.contains(&target);
        let is_installed = match compiles_std {
            true => folder.join("lib/rustlib/src").is_dir(),
            false => has_target(folder.join("bin/rustc"), target),
        };
        if !is_installed {
            let added = Command::new("rustup").args(["target", "add", target]).run();
            if added.is_ok() && has_target("rustc", target) {
                return Ok(Self::default());
            }
            let package = if compiles_std { "rust-src" } else { &format!("rust-std-{target}") };
            install(package, &folder)
                .with_context(|| format!("cannot get Rust's standard library for {target}"))?;
        }
        Ok(Self { folder: Some(folder), compiles_std })
    }

    /// `cargo subcommand` with this Rust.
    pub fn cargo(&self, subcommand: &str) -> Result<Command> {
        let Some(folder) = &self.folder else { return Ok(cargo::cargo(subcommand)) };
        let mut command = self.command(folder.join("bin/cargo"))?;
        command.arg(subcommand);
        Ok(command)
    }

    /// A program that finds this Rust when it runs cargo.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::new(program);
        cargo::forget_this_package(&mut command);
        if let Some(folder) = &self.folder {
            let path = env::var_os("PATH").unwrap_or_default();
            let path = [folder.join("bin")].into_iter().chain(env::split_paths(&path));
            command.env("PATH", env::join_paths(path)?).env_remove("CARGO");
        }
        if self.compiles_std {
            command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_STD", "std");
        }
        Ok(command)
    }
}

/// The target that the Rust in use runs on.
pub fn host() -> Result<String> {
    Ok(Command::new("rustc").args(["--print", "host-tuple"]).read()?.trim_end().to_owned())
}

fn install(package: &str, folder: &Path) -> Result<()> {
    let mut managers = ["micromamba", "mamba", "conda"].into_iter();
    let manager = managers.find(|name| which::which(name).is_ok());
    let manager = manager.context("rustup cannot add it, and there is no conda to get it with")?;
    eprintln!(
        "rustup cannot add that target, so conda-forge's {package} goes to {}",
        folder.display()
    );
    Command::new(manager)
        .arg(if folder.join("conda-meta").is_dir() { "install" } else { "create" })
        .args(["--yes", "--quiet", "--override-channels", "--channel=conda-forge", "--prefix"])
        .arg(folder)
        .args([concat!("rust>=", env!("CARGO_PKG_RUST_VERSION")), package])
        .run()
}

fn has_target(rustc: impl AsRef<OsStr>, target: &str) -> bool {
    let folder = Command::new(rustc).args(["--print", "target-libdir", "--target", target]).read();
    folder.is_ok_and(|folder| Path::new(folder.trim_end()).is_dir())
}
