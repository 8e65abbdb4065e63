//! A temporary folder in which to run the tool.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// What follows an attribute. The scan reads no further than the name.
pub const FUNCTION: &str = "fn relu() {}\n";

pub struct Checkout(TempDir);

pub struct Outcome {
    pub succeeded: bool,
    pub stdout: String,
    /// With the slashes of Unix.
    pub stderr: String,
}

impl Checkout {
    pub fn empty() -> Self {
        Self(TempDir::with_prefix("checkout").unwrap())
    }

    /// The least that the tool takes for a checkout of opweave.
    pub fn of_opweave() -> Self {
        let checkout = Self::empty();
        checkout.write("runtime/src/lib.rs", "");
        checkout.write("kernels/src/ops/math.rs", kernel("since = 6"));
        checkout
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, command: &str) -> String {
        let outcome = run_in(self.0.path(), command);
        assert!(outcome.succeeded, "{}", outcome.stderr);
        outcome.stdout
    }

    #[track_caller]
    pub fn fail(&self, command: &str) -> Outcome {
        let outcome = run_in(self.0.path(), command);
        assert!(!outcome.succeeded, "`{command}` succeeded: {}", outcome.stdout);
        outcome
    }
}

/// Runs the tool as an installed one, of which cargo knows nothing.
pub fn run_in(folder: &Path, command: &str) -> Outcome {
    let mut tool = Command::new(env!("CARGO_BIN_EXE_opweave-xtask"));
    tool.args(command.split(' ')).current_dir(folder).env_remove("CARGO_PKG_NAME");
    let output = tool.output().unwrap();
    Outcome {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap().replace('\\', "/"),
    }
}

/// Two lines that declare a kernel of `ai.onnx`. It is Relu, unless `keys` name another operator.
pub fn kernel(keys: &str) -> String {
    format!("#[kernel(domain = \"ai.onnx\", {keys})]\n{FUNCTION}")
}

/// The table's rows for a crate of one file.
#[track_caller]
pub fn rows_of(source: &str) -> Vec<String> {
    let checkout = Checkout::empty();
    checkout.write("src/lib.rs", source);
    rows(&checkout.run("gen-docs --src src"))
}

pub fn rows(page: &str) -> Vec<String> {
    page.lines().filter(|line| line.starts_with('|')).skip(2).map(String::from).collect()
}

#[track_caller]
pub fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
