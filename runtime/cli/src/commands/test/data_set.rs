//! A folder `test_data_set_N`, with the files `input_N.pb` and `output_N.pb` of one run.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use opweave::{Outputs, Session, Value, ValueInfo};

use crate::compare::{self, Tolerance};
use crate::{files, inputs};

const PREFIX: &str = "test_data_set_";

/// The data sets among the entries of a case: those with a number by number, then the others.
pub fn among(entries: &[PathBuf]) -> Vec<&Path> {
    let is_data_set = |path: &&Path| files::name(path).starts_with(PREFIX) && !path.is_file();
    let mut folders: Vec<_> = entries.iter().map(PathBuf::as_path).filter(is_data_set).collect();
    folders.sort_by_cached_key(|folder| number(folder, PREFIX, "").unwrap_or(usize::MAX));
    folders
}

/// Runs the model on the input files.
pub fn run(session: &Session, folder: &Path) -> Result<Outputs> {
    let paths = numbered(folder, "input_")?;
    let accepted: Vec<_> = inputs::accepted(session.model()).collect();
    let (given, most) = (paths.len(), accepted.len());
    ensure!(given <= most, "{given} input files for a model that takes {most}");
    let values = read(&paths, &accepted)?;
    Ok(session.run(values.into_iter().map(|(input, value)| (input.name(), value)))?)
}

/// Compares what a run gave with the output files.
pub fn verify(session: &Session, got: &Outputs, folder: &Path, tolerance: Tolerance) -> Result<()> {
    let paths = numbered(folder, "output_")?;
    let outputs: Vec<_> = session.outputs().iter().collect();
    let (expected, declared) = (paths.len(), outputs.len());
    ensure!(expected == declared, "{expected} output files for a model that gives {declared}");
    for (output, expected) in read(&paths, &outputs)? {
        let got = got.get(output.name()).unwrap_or(&Value::None);
        compare::values(got, &expected, tolerance)
            .with_context(|| format!("output {:?}", output.name()))?;
    }
    Ok(())
}

fn read<'m>(paths: &[PathBuf], declared: &[&'m ValueInfo]) -> Result<Vec<(&'m ValueInfo, Value)>> {
    let contents: Vec<_> = paths.iter().map(|path| files::read(path)).collect::<Result<_>>()?;
    let names: Vec<_> = contents.iter().map(|bytes| Value::name_in_onnx(bytes)).collect();
    let mut values = Vec::new();
    for ((path, bytes), info) in paths.iter().zip(contents).zip(assign(&names, declared)) {
        let value = Value::from_onnx(&bytes, info.value_type());
        values.push((info, value.with_context(|| files::name(path))?));
    }
    Ok(values)
}

/// The value that each file is for: the one that it alone names, or else the next that none does.
fn assign<'m>(names: &[Option<String>], declared: &[&'m ValueInfo]) -> Vec<&'m ValueInfo> {
    let mut uses = HashMap::<&str, usize>::new();
    names.iter().flatten().for_each(|name| *uses.entry(name).or_default() += 1);
    let is_named = |info: &&ValueInfo| uses.get(info.name()) == Some(&1);
    let named: HashMap<_, _> =
        declared.iter().copied().filter(is_named).map(|info| (info.name(), info)).collect();

    // A model may list an output twice, and then has a file for each time.
    let mut taken = HashSet::new();
    let mut rest = declared.iter().filter(|info| !(is_named(info) && taken.insert(info.name())));
    let value_for = |name: &Option<String>| {
        name.as_deref().and_then(|name| named.get(name)).or_else(|| rest.next()).copied()
    };
    names.iter().filter_map(value_for).collect()
}

/// The files `{prefix}N.pb` by number: `input_10.pb` comes after `input_9.pb`.
fn numbered(folder: &Path, prefix: &str) -> Result<Vec<PathBuf>> {
    let mut paths = files::list(folder)?;
    paths.retain(|path| number(path, prefix, ".pb").is_some());
    paths.sort_by_cached_key(|path| number(path, prefix, ".pb"));
    Ok(paths)
}

fn number(path: &Path, prefix: &str, suffix: &str) -> Option<usize> {
    files::name(path).to_ascii_lowercase().strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()
}
