//! opweave's project tasks: `cargo xtask` in its checkout, `opweave-xtask` anywhere else.
//!
//! Of the workspace it needs only the macro's grammar, so it builds while generated code is stale.

mod c_functions;
mod catalog;
mod element_types;
mod files;
mod gen_debug;
mod gen_docs;
mod gen_registry;
mod markdown;
mod missing;
mod new_kernel;
mod scan;
mod tasks;
mod templates;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};

use catalog::Catalog;
use files::Generated;
use scan::{Tree, Whose};

const KERNELS_CRATE: &str = "kernels/src";

/// Generates opweave's tables and runs its tests.
#[derive(Parser)]
#[command(version)]
enum Task {
    /// Run gen-registry, gen-debug and gen-docs
    Gen(Mode),
    /// Write the table of operators
    GenDocs {
        /// List the kernels of your own crate, from the Rust files under DIR
        #[arg(long, value_name = "DIR")]
        src: Option<PathBuf>,
        /// Where to write [default: docs/operators.md, or with --src standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        mode: Mode,
    },
    /// Write the names and numbers of each enum that derives `Named`, and their reference page
    GenDebug(Mode),
    /// Write the lists of built-in kernels and of their modules
    GenRegistry(Mode),
    /// Write a kernel and its test, in a checkout of opweave or in your own crate
    NewKernel(new_kernel::Options),
    /// Run the Rust and Python tests, after installing what they need
    Test(tasks::Selection),
    /// Run a small model, after installing a driver if there is no GPU
    Demo {
        /// Passed on to the example `demo`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Build the npm package into target/web, after installing what that needs
    Web(tasks::web::Options),
    /// Build the wheels, archives and other files of a release into target/dist
    Dist(tasks::dist::Options),
    /// Time a release build beside ONNX Runtime, after installing what that needs
    #[command(disable_help_flag = true)]
    Bench {
        /// Passed on to runtime/python/benches/compare.py
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

#[derive(Args)]
struct Mode {
    /// Write nothing; print a diff and fail if a file is out of date
    #[arg(long)]
    check: bool,
}

impl Mode {
    fn apply(&self, generated: &[Generated]) -> Result<()> {
        if self.check { files::check(generated) } else { files::write(generated) }
    }
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Gen(mode) => {
            enter_workspace()?;
            let kernels = built_in_source()?;
            let catalog = Catalog::of(&kernels)?;
            let mut generated = gen_debug::generate(&kernels)?;
            generated.extend(gen_registry::generate(&kernels, &catalog)?);
            generated.push(gen_docs::generate(&catalog, gen_docs::PAGE.into())?);
            mode.apply(&generated)
        }
        Task::GenDocs { src: None, out, mode } => {
            let out = out.map(std::path::absolute).transpose()?.unwrap_or(gen_docs::PAGE.into());
            enter_workspace()?;
            mode.apply(&[gen_docs::generate(&Catalog::of(&built_in_source()?)?, out)?])
        }
        Task::GenDocs { src: Some(src), out: Some(out), mode } => {
            mode.apply(&[gen_docs::generate(&authors_kernels(&src)?, out)?])
        }
        Task::GenDocs { src: Some(src), out: None, mode } => {
            ensure!(!mode.check, "--check with --src needs --out, the file to compare");
            let page = gen_docs::render(&authors_kernels(&src)?)?;
            Ok(std::io::stdout().write_all(page.as_bytes())?)
        }
        Task::GenDebug(mode) => {
            enter_workspace()?;
            mode.apply(&gen_debug::generate(&built_in_source()?)?)
        }
        Task::GenRegistry(mode) => {
            enter_workspace()?;
            let kernels = built_in_source()?;
            mode.apply(&gen_registry::generate(&kernels, &Catalog::of(&kernels)?)?)
        }
        Task::NewKernel(options) => match enter_workspace() {
            Ok(()) => {
                let known = Catalog::of(&built_in_source()?)?.entries;
                options.write_built_in(known.iter().map(|entry| (&*entry.domain, &*entry.op)))?;
                run(Task::Gen(Mode { check: false }))
            }
            Err(_) => options.write_in_own_crate(),
        },
        Task::Test(selection) => {
            enter_workspace()?;
            tasks::test(&selection)
        }
        Task::Demo { args } => {
            enter_workspace()?;
            tasks::demo(&args)
        }
        Task::Web(options) => {
            let options = options.with_absolute_paths()?;
            enter_workspace()?;
            tasks::web::run(&options)
        }
        Task::Dist(options) => {
            enter_workspace()?;
            tasks::dist::run(&options)
        }
        Task::Bench { args } => {
            enter_workspace()?;
            tasks::bench(&args)
        }
    }
}

fn built_in_source() -> Result<Tree> {
    Tree::read(Path::new(KERNELS_CRATE), Whose::Project)
}

fn authors_kernels(src: &Path) -> Result<Catalog> {
    let tree = Tree::read(src, Whose::Author)?;
    for warning in &tree.warnings {
        eprintln!("warning: {warning}");
    }
    let catalog = Catalog::of(&tree)?;
    if catalog.entries.is_empty() {
        eprintln!("warning: no `.rs` file under {} declares a `#[kernel]`", src.display());
    }
    Ok(catalog)
}

/// Moves to the root of the checkout, so that paths in code and in messages are relative to it.
fn enter_workspace() -> Result<()> {
    let start = std::env::current_dir()?;
    let root = start.ancestors().find(|folder| folder.join(gen_registry::FAMILIES).is_dir()).context(
        "this task runs inside a checkout of opweave; for your own crate use `gen-docs --src DIR`",
    )?;
    Ok(std::env::set_current_dir(root)?)
}
