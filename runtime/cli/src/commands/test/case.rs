//! One case in the ONNX backend-test layout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use opweave::{Outputs, Session, SessionBuilder, Value, ValueInfo};

use crate::compare::{self, Tolerance};
use crate::{files, inputs};

const MODEL: &str = "model.onnx";

/// A folder with `model.onnx`, `test_data_set_N/{input,output}_N.pb` and perhaps `data.json`.
pub struct Case {
    folder: PathBuf,
}

impl Case {
    /// The case that `folder` is, or else the cases that it holds.
    pub fn find(folder: &Path) -> Result<Vec<Self>> {
        let is_case = |folder: &Path| folder.join(MODEL).exists();
        let mut folders = match is_case(folder) {
            true => vec![folder.to_owned()],
            false => entries(folder)?.into_iter().filter(|entry| is_case(entry)).collect(),
        };
        ensure!(
            !folders.is_empty(),
            "found no case: neither {} nor a folder in it holds a {MODEL}",
            folder.display(),
        );
        folders.sort();
        Ok(folders.into_iter().map(|folder| Self { folder }).collect())
    }

    pub fn name(&self) -> String {
        file_name(&self.folder)
    }

    /// Runs every data set in one session, and fails with the first difference.
    pub fn check(&self, builder: &SessionBuilder) -> Result<()> {
        let tolerance = self.tolerance()?;
        let data_sets = numbered(&self.folder, "test_data_set_", "")?;
        ensure!(!data_sets.is_empty(), "there is no test_data_set_0");
        let session = builder.clone().open(self.folder.join(MODEL))?;

        // All run before any is compared, which catches a run that touches an earlier answer.
        let answers: Vec<Outputs> = data_sets
            .iter()
            .map(|data_set| run(&session, data_set).with_context(|| file_name(data_set)))
            .collect::<Result<_>>()?;
        data_sets.iter().zip(&answers).try_for_each(|(data_set, outputs)| {
            verify(&session, outputs, data_set, tolerance).with_context(|| file_name(data_set))
        })
    }

    fn tolerance(&self) -> Result<Tolerance> {
        let path = self.folder.join("data.json");
        match path.exists() {
            true => serde_json::from_slice(&files::read(&path)?).context("data.json"),
            false => Ok(Tolerance::default()),
        }
    }
}

fn run(session: &Session, data_set: &Path) -> Result<Outputs> {
    let paths = numbered(data_set, "input_", ".pb")?;
    let accepted: Vec<_> = inputs::accepted(session.model()).collect();
    let (given, most) = (paths.len(), accepted.len());
    ensure!(given <= most, "{given} input files for a model that takes {most}");
    let read =
        |(input, path): (&ValueInfo, &PathBuf)| Ok((input.name().to_owned(), read(input, path)?));
    let inputs: inputs::Inputs =
        accepted.into_iter().zip(&paths).map(read).collect::<Result<_>>()?;
    Ok(session.run(inputs)?)
}

fn verify(session: &Session, got: &Outputs, data_set: &Path, tolerance: Tolerance) -> Result<()> {
    let paths = numbered(data_set, "output_", ".pb")?;
    let (expected, declared) = (paths.len(), session.outputs().len());
    ensure!(expected == declared, "{expected} output files for a model that gives {declared}");
    for (output, path) in session.outputs().iter().zip(&paths) {
        let got = got.get(output.name()).unwrap_or(&Value::None);
        compare::values(got, &read(output, path)?, tolerance)
            .with_context(|| format!("output {:?}", output.name()))?;
    }
    Ok(())
}

fn read(declared: &ValueInfo, path: &Path) -> Result<Value> {
    Value::from_onnx(&files::read(path)?, declared.value_type()).with_context(|| file_name(path))
}

/// The entries called `{prefix}N{suffix}`, by number: `input_10.pb` comes after `input_9.pb`.
fn numbered(folder: &Path, prefix: &str, suffix: &str) -> Result<Vec<PathBuf>> {
    let number = |path: &Path| -> Option<usize> {
        file_name(path).strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()
    };
    let mut paths = entries(folder)?;
    paths.retain(|path| number(path).is_some());
    paths.sort_by_cached_key(|path| number(path));
    Ok(paths)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .with_context(|| format!("cannot read the folder {}", folder.display()))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
