//! A temporary folder in which the command runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

pub struct Scratch(TempDir);

/// What a command printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// A folder that holds `model.onnx`.
    pub fn with_model(model: impl AsRef<[u8]>) -> Self {
        let scratch = Self(TempDir::new().unwrap());
        scratch.write("model.onnx", model);
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The shape and the elements of a `.npy` file.
    pub fn load<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    /// `opweave` with arguments that spaces separate.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opweave"));
        command.args(arguments.split(' ')).current_dir(&self.0).env_remove("OPWEAVE_LOG");
        command
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> Printed {
        exits_with(0, &mut self.command(arguments))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.succeeds(&format!("{arguments} --json")).stdout).unwrap()
    }

    /// Asserts that the exit status is 1, and that the error holds `cause`.
    #[track_caller]
    pub fn fails(&self, arguments: &str, cause: &str) -> Printed {
        let printed = exits_with(1, &mut self.command(arguments));
        assert_holds(&printed.stderr, cause);
        printed
    }
}

#[track_caller]
pub fn exits_with(code: i32, command: &mut Command) -> Printed {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(code), "{command:?} printed:\n{stdout}{stderr}");
    Printed { stdout, stderr }
}

#[track_caller]
pub fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// A `.npy` file of format version 1, in C order. `shape` is a Python tuple.
pub fn npy(dtype: &str, shape: &str, data: impl AsRef<[u8]>) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}\n");
    npy_with_header(1, &header, data)
}

pub fn npy_with_header(version: u8, header: &str, data: impl AsRef<[u8]>) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data.as_ref()].concat()
}
