//! The virtual environments in which the Python package is tested and packed.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::process::Run;
use super::{cargo, system};

const REQUIREMENTS: &str = "runtime/python/requirements-dev.txt";

pub struct Venv {
    folder: PathBuf,
}

impl Venv {
    /// The environment of the tests.
    pub fn prepare(folder: PathBuf) -> Result<Self> {
        Self::with(REQUIREMENTS, folder)
    }

    /// Makes the environment, unless it already has what the file `requirements` lists.
    pub fn with(requirements: &str, folder: PathBuf) -> Result<Self> {
        let venv = Self { folder };
        let listed = fs::read_to_string(requirements)
            .with_context(|| format!("cannot read {requirements}"))?;
        // An environment holds its own path, so one that has moved is made again.
        let wanted = format!("# {}\n{listed}", venv.folder.display());
        // Written last, so that an interrupted installation is done again.
        let receipt = venv.folder.join("installed-requirements.txt");
        if !venv.python().exists() || fs::read_to_string(&receipt).ok().as_ref() != Some(&wanted) {
            eprintln!("Installing {requirements} into {}", venv.folder.display());
            Command::new(interpreter()?).args(["-m", "venv", "--clear"]).arg(&venv.folder).run()?;
            venv.module("pip").args(["install", "--quiet", "--requirement", requirements]).run()?;
            fs::write(&receipt, wanted)
                .with_context(|| format!("cannot write {}", receipt.display()))?;
        }
        Ok(venv)
    }

    /// Adds a package, unless it is there.
    pub fn install(&self, requirement: &str) -> Result<()> {
        self.module("pip").args(["install", "--quiet", requirement]).run()
    }

    /// Makes `import opweave` find this checkout's sources, and builds their native module.
    pub fn develop(&self, option: &str) -> Result<()> {
        let mut maturin = Command::new(self.program("maturin"));
        cargo::forget_this_package(&mut maturin);
        // It refuses to choose between two environments.
        maturin.env("VIRTUAL_ENV", &self.folder).env_remove("CONDA_PREFIX");
        maturin.args(["develop", option]).run()
    }

    /// `python -m name`, in this environment.
    pub fn module(&self, name: &str) -> Command {
        let mut command = Command::new(self.python());
        command.args(["-m", name]);
        command
    }

    pub fn python(&self) -> PathBuf {
        self.program("python")
    }

    pub fn program(&self, name: &str) -> PathBuf {
        let folder = if cfg!(windows) { "Scripts" } else { "bin" };
        self.folder.join(folder).join(name.to_owned() + env::consts::EXE_SUFFIX)
    }
}

/// A Python that can make an environment, which is installed if there is none.
fn interpreter() -> Result<&'static str> {
    // Debian ships `ensurepip` apart from the interpreter.
    const PROBE: &str = "import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 11))";
    let find = || {
        let names = ["python3", "python", "py"];
        names.into_iter().find(|name| Command::new(name).args(["-c", PROBE]).succeeds())
    };
    if let Some(name) = find() {
        return Ok(name);
    }
    eprintln!("The Python package's tests need Python 3.11 or later, with its module venv.");
    system::install(&system::PYTHON)?;
    find().context("this system's Python is older than 3.11; put a newer `python3` on the PATH")
}
