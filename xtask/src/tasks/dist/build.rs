//! Compiles and links for one target.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::FRONT_ENDS;
use super::target::Target;
use crate::tasks::process::Run;
use crate::tasks::python::Venv;
use crate::tasks::toolchain::Toolchain;

/// The folder of conda-forge's Rust, if that is needed.
pub const TOOLCHAIN: &str = "dist-toolchain";
const ZIG_LINKER: &str = "xtask/data/zig-cc.sh";

pub struct Build<'a> {
    target: Target,
    triple: &'static str,
    is_native: bool,
    is_dev: bool,
    toolchain: Toolchain,
    linker: Option<PathBuf>,
    tools: &'a Venv,
    folder: &'a Path,
}

impl<'a> Build<'a> {
    /// Installs what the target needs in cargo's `folder`.
    pub fn prepare(
        target: Target,
        host: &str,
        is_dev: bool,
        tools: &'a Venv,
        folder: &'a Path,
    ) -> Result<Self> {
        let triple = target.triple_on(host).with_context(|| {
            format!("{target} cannot be built on {host}; `--check` type-checks it")
        })?;
        let toolchain = Toolchain::prepare(triple, folder.join(TOOLCHAIN))?;
        let linker = target.zig_triple(host).map(|zig| write_linker(&zig, tools)).transpose()?;
        let is_native = triple == host;
        Ok(Self { target, triple, is_native, is_dev, toolchain, linker, tools, folder })
    }

    /// Builds the command, and gives the folder that it is in.
    pub fn programs(&self) -> Result<PathBuf> {
        // With the wheel's package among them, the wheel finds its dependencies compiled.
        self.build(&FRONT_ENDS, "release")
    }

    /// The same for the C library, which is smaller alone and in its own profile.
    pub fn library(&self) -> Result<PathBuf> {
        if self.is_dev { self.programs() } else { self.build(&["--package=opweave-c"], "library") }
    }

    fn build(&self, packages: &[&str], profile: &str) -> Result<PathBuf> {
        self.aim(self.toolchain.cargo("build")?.arg("--locked").args(packages), profile).run()?;
        Ok(self.folder.join(self.triple).join(if self.is_dev { "debug" } else { profile }))
    }

    pub fn wheel(&self, out: &Path, has_programs: bool) -> Result<()> {
        let mut maturin = self.toolchain.command(self.tools.program("maturin"))?;
        maturin.args(["build", "--locked", "--strip", "--out"]).arg(out);
        maturin.arg("--interpreter").arg(self.tools.python());
        maturin.args(self.target.manylinux().map(|tag| format!("--compatibility={tag}")));
        if self.is_dev && self.is_native && !has_programs {
            // This only links what `cargo xtask test` has compiled.
            maturin.args(["--features=workspace-features", "--"]);
            maturin.args(self.linker.iter().map(|path| format!("-Clinker={}", path.display())));
            return maturin.run();
        }
        self.aim(&mut maturin, "release").run()
    }

    /// Tells cargo, or maturin, the target and the profile.
    fn aim<'c>(&self, command: &'c mut Command, profile: &str) -> &'c mut Command {
        let profile = if self.is_dev { "dev" } else { profile };
        command.args(["--target", self.triple, "--profile", profile]);
        let prefix = format!("CARGO_TARGET_{}", self.triple.to_uppercase().replace('-', "_"));
        if let Some(linker) = &self.linker {
            command.env(format!("{prefix}_LINKER"), linker);
        } else if self.target == Target::Windows {
            // A new Windows has no Visual C++ runtime.
            command.env(format!("{prefix}_RUSTFLAGS"), "-Ctarget-feature=+crt-static");
        }
        command
    }
}

fn write_linker(zig_triple: &str, tools: &Venv) -> Result<PathBuf> {
    let path = tools.program(&format!("zig-cc-{zig_triple}"));
    fs::copy(ZIG_LINKER, &path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
