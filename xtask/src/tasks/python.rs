//! The virtual environment in which the Python package is built and tested.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::process::Run;
use super::{cargo, system};

const REQUIREMENTS: &str = "runtime/python/requirements-dev.txt";

pub struct Venv {
    folder: PathBuf,
}

impl Venv {
    /// Makes the environment, unless it already has the current requirements.
    pub fn prepare(folder: PathBuf) -> Result<Self> {
        let venv = Self { folder };
        let wanted =
            fs::read(REQUIREMENTS).with_context(|| format!("cannot read {REQUIREMENTS}"))?;
        // Written last, so that an interrupted installation is done again.
        let receipt = venv.folder.join("installed-requirements.txt");
        if !venv.python().exists() || fs::read(&receipt).ok().as_ref() != Some(&wanted) {
            eprintln!("Installing {REQUIREMENTS} into {}", venv.folder.display());
            Command::new(interpreter()?).args(["-m", "venv", "--clear"]).arg(&venv.folder).run()?;
            venv.module("pip").args(["install", "--quiet", "--requirement", REQUIREMENTS]).run()?;
            fs::write(&receipt, wanted)
                .with_context(|| format!("cannot write {}", receipt.display()))?;
        }
        Ok(venv)
    }

    /// `python -m name`, in this environment.
    pub fn module(&self, name: &str) -> Command {
        let mut command = Command::new(self.python());
        // maturin installs where these point, and refuses to choose between them.
        command.args(["-m", name]).env("VIRTUAL_ENV", &self.folder).env_remove("CONDA_PREFIX");
        cargo::forget_this_package(&mut command);
        command
    }

    fn python(&self) -> PathBuf {
        self.folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" })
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
