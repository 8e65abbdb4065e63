//! Builds the npm package with its demo page, and tests it in a browser.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, panic, thread};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Map, Value};

use super::process::Run;
use super::python::Venv;
use super::toolchain::Toolchain;
use super::{cargo, system};
use crate::markdown;

const TARGET: &str = "wasm32-unknown-unknown";
const MODULE: [&str; 4] = ["--package", "opweave-web", "--target", TARGET];
const SOURCES: &str = "runtime/web";
/// Where wasm-bindgen writes, so that the TypeScript finds the module's types.
const BINDINGS: &str = "runtime/web/lib/native";
const CHROMIUM: &str = "OPWEAVE_CHROMIUM";

/// What goes into the package's folder as it is.
const COPIES: [(&str, &str); 10] = [
    ("runtime/web/lib/native/opweave.js", "lib/native/opweave.js"),
    ("runtime/web/lib/native/opweave_bg.wasm", "lib/native/opweave_bg.wasm"),
    ("runtime/web/demo/digits.css", "demo/digits.css"),
    ("runtime/web/demo/index.html", "demo/index.html"),
    ("runtime/web/demo/logo.svg", "demo/logo.svg"),
    ("runtime/web/demo/style.css", "demo/style.css"),
    ("runtime/examples/demo/digits.onnx", "demo/digits.onnx"),
    ("runtime/examples/demo/digits.txt", "demo/digits.txt"),
    ("LICENSE-APACHE", "LICENSE-APACHE"),
    ("LICENSE-MIT", "LICENSE-MIT"),
];

/// What to do with the package once it is built.
#[derive(Args, Default)]
pub struct Options {
    /// Build a large module quickly, with assertions and the names of its functions
    #[arg(long)]
    dev: bool,
    /// Run the linters, and the tests in Chromium
    #[arg(long)]
    test: bool,
    /// Run the ONNX backend-test cases of each FOLDER in Chromium [default: all node cases]
    #[arg(long, value_name = "FOLDER", num_args = 0..)]
    cases: Option<Vec<PathBuf>>,
    /// Serve the demo page on this machine
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "8080")]
    serve: Option<u16>,
}

impl Options {
    pub fn with_absolute_paths(mut self) -> Result<Self> {
        for folder in self.cases.iter_mut().flatten() {
            *folder = path::absolute(&folder)?;
        }
        Ok(self)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let target = cargo::target_folder()?;
    let package = target.join("web");
    let toolchain = Toolchain::prepare(TARGET, target.join("wasm-toolchain"))?;
    let profile = if options.dev { "dev" } else { "wasm" };
    thread::scope(|scope| {
        // Installing mostly waits, and linking the module leaves all cores but one idle.
        let tools = scope.spawn(|| prepare_tools(options));
        toolchain.cargo("build")?.args(MODULE).args(["--profile", profile]).run()?;
        tools.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })?;
    write_bindings(&target, profile)?;
    assemble(&package)?;
    eprintln!("The package is in {}", package.display());

    if options.test {
        toolchain
            .cargo("clippy")?
            .args(MODULE)
            .args(["--profile", profile, "--", "--deny", "warnings"])
            .run()?;
        npm().args(["run", "--silent", "lint"]).run()?;
        write_pipeline_models(&target)?;
        let tests = ["--test-reporter=spec", "tests/all.js"];
        in_browser(&package)?.args(tests).env("OPWEAVE_PROFILE", profile).run()?;
        run_cases(&package, &[write_cases(&target, "quick")?])?;
    }
    match options.cases.as_deref() {
        Some([]) => run_cases(&package, &[write_cases(&target, "all")?])?,
        Some(folders) => run_cases(&package, folders)?,
        None => {}
    }
    if let Some(port) = options.serve {
        node().arg("tools/serve.js").arg(&package).arg(port.to_string()).run()?;
    }
    Ok(())
}

/// Builds the package, and writes its tarball into `out`.
pub fn pack(dev: bool, out: &Path) -> Result<()> {
    run(&Options { dev, ..Options::default() })?;
    let package = cargo::target_folder()?.join("web");
    npm().current_dir(package).args(["pack", "--silent", "--pack-destination"]).arg(out).run()
}

fn prepare_tools(options: &Options) -> Result<()> {
    install_node_modules()?;
    if options.test || options.cases.is_some() {
        chromium()?;
    }
    bindgen("build").run()
}

fn bindgen(subcommand: &str) -> Command {
    let mut command = cargo::cargo(subcommand);
    command.args(["--quiet", "--package", "opweave-bindgen"]);
    command
}

fn install_node_modules() -> Result<()> {
    if which::which("npm").is_err() {
        eprintln!("The browser package is compiled by TypeScript, which needs Node.js.");
        system::install(&system::NODE)?;
    }
    let wanted = fs::read(Path::new(SOURCES).join("package-lock.json"))?;
    // Written last, so that an interrupted installation is done again.
    let receipt = Path::new(SOURCES).join("node_modules/installed-lock.json");
    if fs::read(&receipt).ok().as_ref() != Some(&wanted) {
        npm().args(["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]).run()?;
        fs::write(receipt, wanted)?;
    }
    Ok(())
}

fn write_bindings(target: &Path, profile: &str) -> Result<()> {
    let is_dev = profile == "dev";
    let folder = if is_dev { "debug" } else { profile };
    let module = target.join(TARGET).join(folder).join("opweave_web.wasm");
    bindgen("run").arg("--").arg(module).arg(BINDINGS).args(is_dev.then_some("--keep-names")).run()
}

fn assemble(package: &Path) -> Result<()> {
    for part in ["lib", "demo"].map(|part| package.join(part)).iter().filter(|it| it.exists()) {
        fs::remove_dir_all(part).with_context(|| format!("cannot remove {}", part.display()))?;
    }
    let compiler = ["node_modules/typescript/bin/tsc", "--noEmit", "false", "--outDir"];
    node().args(compiler).arg(package).run()?;
    fs::create_dir_all(package.join("lib/native"))?;
    for (source, name) in COPIES {
        fs::copy(source, package.join(name)).with_context(|| format!("cannot copy {source}"))?;
    }
    let manual = fs::read_to_string("docs/web.md")?;
    fs::write(package.join("README.md"), markdown::without_relative_links(&manual))?;

    let manifest = fs::read(Path::new(SOURCES).join("package.json"))?;
    let mut manifest: Map<String, Value> = serde_json::from_slice(&manifest)?;
    manifest
        .retain(|key, _| !["devDependencies", "prettier", "private", "scripts"].contains(&&**key));
    manifest.insert("version".into(), env!("CARGO_PKG_VERSION").into());
    Ok(fs::write(package.join("package.json"), serde_json::to_string_pretty(&manifest)? + "\n")?)
}

/// Writes MiniLM and a `selection` of ONNX's node cases as folders, and gives their parent.
fn write_cases(target: &Path, selection: &str) -> Result<PathBuf> {
    let folder = target.join("web-cases").join(selection);
    let mut python = Command::new(Venv::prepare(target.join("venv"))?.python());
    python.arg("runtime/web/tests/write_cases.py").arg(selection).arg(&folder).run()?;
    Ok(folder)
}

/// Writes the models that transformers.js runs.
fn write_pipeline_models(target: &Path) -> Result<()> {
    let mut python = Command::new(Venv::prepare(target.join("venv"))?.python());
    python.env("PYTHONPATH", "runtime/examples/chat");
    python.arg("runtime/web/tests/transformers/write_models.py");
    python.arg(target.join("web-cases/transformers")).run()
}

fn run_cases(package: &Path, folders: &[PathBuf]) -> Result<()> {
    in_browser(package)?.arg("tools/cases.js").args(folders).run()
}

/// Node.js, told where the package and a browser are.
fn in_browser(package: &Path) -> Result<Command> {
    let mut command = node();
    command.env(CHROMIUM, chromium()?).env("OPWEAVE_PACKAGE", package);
    Ok(command)
}

/// The path of Chromium or Chrome, which is installed if there is none.
fn chromium() -> Result<PathBuf> {
    const NAMES: [&str; 5] = [
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    ];
    let installed = || NAMES.into_iter().find_map(|name| which::which(name).ok());
    let find = || env::var_os(CHROMIUM).map(PathBuf::from).or_else(installed);
    if find().is_none() {
        eprintln!("The tests need Chromium. If you have it, {CHROMIUM} can give its path.");
        system::install(&system::CHROMIUM)?;
    }
    find().with_context(|| format!("set {CHROMIUM} to the path of Chromium"))
}

fn node() -> Command {
    in_sources("node")
}

fn npm() -> Command {
    in_sources(if cfg!(windows) { "npm.cmd" } else { "npm" })
}

fn in_sources(program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(SOURCES);
    command
}
