//! `test`, `demo`, `bench`, `web` and `dist`, which set up whatever the machine lacks.

mod cargo;
pub mod dist;
mod process;
mod python;
mod system;
mod toolchain;
pub mod web;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::Args;

use cargo::Programs;
use process::Run;
use python::Venv;

const BENCHMARK: &str = "runtime/python/benches/compare.py";
/// Apart from the tests' requirements, so that those install where this has no build.
const WEBGPU_PROVIDER: &str = "onnxruntime-ep-webgpu==0.4.0";

/// Which tests to run. Without arguments, all.
#[derive(Args)]
pub struct Selection {
    /// Run only `cargo test`
    #[arg(long)]
    rust: bool,
    /// Run only pytest
    #[arg(long, conflicts_with = "rust")]
    python: bool,
    /// Passed on to `cargo test`, or with --python to pytest. The other is not run
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl Selection {
    /// `args`, with the leading `--` that clap drops and `cargo test -- --nocapture` needs.
    fn cargo_args(&self) -> impl Iterator<Item = OsString> {
        let before = env::args_os().nth_back(self.args.len());
        before.filter(|argument| argument == "--").into_iter().chain(self.args.clone())
    }
}

/// Runs the Rust tests, then the Python package's.
pub fn test(selection: &Selection) -> Result<()> {
    ensure_adapter(&Programs::build()?.opweave)?;
    if !selection.python {
        cargo::test(&selection.cargo_args().collect::<Vec<_>>())?;
    }
    let wants_python = selection.python || !selection.rust && selection.args.is_empty();
    if wants_python {
        let venv = Venv::prepare(cargo::target_folder()?.join("venv"))?;
        venv.develop("--features=workspace-features")?;
        venv.module("pytest").args(&selection.args).run()?;
    }
    Ok(())
}

/// Runs the example `demo`.
pub fn demo(args: &[OsString]) -> Result<()> {
    let programs = Programs::build()?;
    ensure_adapter(&programs.opweave)?;
    Command::new(programs.demo).args(args).run()
}

/// Times a release build of the Python package beside ONNX Runtime.
pub fn bench(args: &[OsString]) -> Result<()> {
    ensure_adapter(&Programs::build()?.opweave)?;
    let venv = Venv::prepare(cargo::target_folder()?.join("venv"))?;
    venv.develop("--release")?;
    if let Err(error) = venv.install(WEBGPU_PROVIDER) {
        eprintln!("warning: going on without ONNX Runtime's WebGPU provider: {error:#}");
    }
    Command::new(venv.python()).arg(BENCHMARK).args(args).run()
}

fn ensure_adapter(opweave: &Path) -> Result<()> {
    if has_adapter(opweave)? {
        return Ok(());
    }
    eprintln!("This machine has no GPU adapter, so opweave needs Mesa's software driver.");
    system::install(&system::SOFTWARE_DRIVER)?;
    ensure!(
        has_adapter(opweave)?,
        "Mesa's driver is installed, but `opweave devices` still finds no adapter; \
         check that neither VK_ICD_FILENAMES nor VK_DRIVER_FILES hides it"
    );
    Ok(())
}

fn has_adapter(opweave: &Path) -> Result<bool> {
    let output = Command::new(opweave).arg("devices").output()?;
    match output.status.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
        _ => {
            let said = String::from_utf8_lossy(&output.stderr);
            bail!("`opweave devices` failed ({}): {}", output.status, said.trim_end())
        }
    }
}
