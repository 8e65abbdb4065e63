//! Builds what a release consists of into `target/dist`.

mod archive;
mod build;
mod target;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use sha2::{Digest, Sha256};

use self::build::Build;
use self::target::Target;
use super::process::Run;
use super::python::Venv;
use super::toolchain::{self, Toolchain};
use super::{cargo, web};

const REQUIREMENTS: &str = "xtask/data/dist-requirements.txt";
const CHECKSUMS: &str = "SHA256SUMS";
/// The packages that a release has native code of.
const FRONT_ENDS: [&str; 3] =
    ["--package=opweave-c", "--package=opweave-cli", "--package=opweave-python"];

/// What to build. Without arguments, all that this machine can.
#[derive(Args)]
pub struct Options {
    /// Build only the wheel and the archive of this system
    #[arg(long, value_delimiter = ',')]
    target: Vec<Target>,
    /// Build only these kinds of file
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    only: Vec<Kind>,
    /// Build quickly and without optimization, into target/dist-dev
    #[arg(long)]
    dev: bool,
    /// Build nothing, but type-check the code for each --target [default: all other systems]
    #[arg(long, conflicts_with_all = ["only", "dev"])]
    check: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// The Python package, with the command
    Wheel,
    /// The command and the C library
    Archive,
    /// The Python package's source
    Sdist,
    /// The npm package
    Npm,
}

impl Options {
    fn wants(&self, kind: Kind) -> bool {
        match self.only.is_empty() {
            true => self.target.is_empty() || matches!(kind, Kind::Wheel | Kind::Archive),
            false => self.only.contains(&kind),
        }
    }

    fn targets(&self, is_default: impl Fn(&Target) -> bool) -> Vec<Target> {
        match self.target.is_empty() {
            true => Target::value_variants().iter().copied().filter(is_default).collect(),
            false => self.target.clone(),
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let (folder, host) = (cargo::target_folder()?, toolchain::host()?);
    if options.check {
        let targets = options.targets(|target| target.native_triple() != host);
        return targets.into_iter().try_for_each(|target| check(target, &folder));
    }

    let out = folder.join(if options.dev { "dist-dev" } else { "dist" });
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    let tools = Venv::with(REQUIREMENTS, folder.join("dist-tools"))?;
    if options.wants(Kind::Wheel) || options.wants(Kind::Archive) {
        for target in options.targets(|target| target.triple_on(&host).is_some()) {
            let build = Build::prepare(target, &host, options.dev, &tools, &folder)?;
            if options.wants(Kind::Archive) {
                archive::write(target, &build.programs()?, &build.library()?, &tools, &out)?;
            }
            if options.wants(Kind::Wheel) {
                build.wheel(&out, options.wants(Kind::Archive))?;
            }
        }
    }
    if options.wants(Kind::Sdist) {
        let mut maturin = Toolchain::default().command(tools.program("maturin"))?;
        maturin.args(["sdist", "--out"]).arg(&out).run()?;
    }
    if options.wants(Kind::Npm) {
        web::pack(options.dev, &out)?;
    }
    write_checksums(&out)?;
    eprintln!("The files are in {}", out.display());
    Ok(())
}

fn check(target: Target, folder: &Path) -> Result<()> {
    let triple = target.native_triple();
    let toolchain = Toolchain::prepare(triple, folder.join(build::TOOLCHAIN))?;
    toolchain.cargo("check")?.args(["--locked", "--target", triple]).args(FRONT_ENDS).run()
}

/// Lists every file of the folder, also those of earlier runs, as `sha256sum --check` reads them.
fn write_checksums(out: &Path) -> Result<()> {
    let mut lines = Vec::new();
    for entry in walkdir::WalkDir::new(out).max_depth(1).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() && entry.file_name() != CHECKSUMS {
            let digest = Sha256::digest(fs::read(entry.path())?);
            lines.push(format!("{digest:x}  {}\n", entry.file_name().display()));
        }
    }
    Ok(fs::write(out.join(CHECKSUMS), lines.concat())?)
}
