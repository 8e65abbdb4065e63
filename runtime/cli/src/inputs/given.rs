//! Inputs from files.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use opweave::{Model, Value, ValueInfo};

use super::convert::convert;
use super::{Inputs, find, resolve, split};
use crate::files::npz::Archive;
use crate::files::{self, npy, npz};

#[derive(clap::Args)]
pub struct Given {
    /// An input, from a .npy, .npz or .pb file. NAME= may be left out for a model's only input,
    /// and for a .npz file whose arrays are named after the inputs
    #[arg(short, long = "input", value_name = "NAME=FILE")]
    inputs: Vec<String>,
}

impl Given {
    /// Reads the files, and converts each to its input's type.
    pub fn read(&self, model: &Model) -> Result<Inputs> {
        let mut inputs = Inputs::new();
        for argument in &self.inputs {
            if split(model, argument).is_none() && argument.ends_with(".npz") && is_path(argument) {
                let bytes = files::read(Path::new(argument))?;
                inputs.extend(read_all(model, bytes).with_context(|| argument.clone())?);
            } else {
                let (input, path) = resolve(model, argument)?;
                let value = read_one(input, Path::new(path))
                    .with_context(|| format!("input {:?}", input.name()))?;
                inputs.push((input.name().to_owned(), value));
            }
        }

        let mut seen = HashSet::new();
        for (name, _) in &inputs {
            ensure!(seen.insert(name), "input {name:?} is given twice");
        }
        Ok(inputs)
    }
}

fn is_path(argument: &str) -> bool {
    !argument.contains('=') || Path::new(argument).exists()
}

fn read_one(input: &ValueInfo, path: &Path) -> Result<Value> {
    let bytes = files::read(path)?;
    let value = decode(input, path, bytes).with_context(|| path.display().to_string())?;
    convert(value, input)
}

/// Goes by the contents, so that a pipe will do. Only protobuf has no signature to go by.
fn decode(input: &ValueInfo, path: &Path, bytes: Vec<u8>) -> Result<Value> {
    if bytes.starts_with(npy::MAGIC) {
        Ok(npy::read(&bytes)?.into())
    } else if bytes.starts_with(npz::MAGIC) {
        let mut archive = Archive::open(bytes)?;
        let index = match archive.names() {
            [_] => 0,
            names => names.iter().position(|name| name == input.name()).with_context(|| {
                format!("no array is called {:?}; the archive holds {names:?}", input.name())
            })?,
        };
        Ok(archive.read(index)?.into())
    } else if path.extension().is_some_and(|extension| extension == "pb") {
        Ok(Value::from_onnx(&bytes, input.value_type())?)
    } else if bytes.is_empty() {
        bail!("the file is empty")
    } else {
        bail!("this is not a NumPy .npy or .npz file, nor an ONNX .pb file")
    }
}

/// Gives each array of an archive to the input of the same name.
fn read_all(model: &Model, bytes: Vec<u8>) -> Result<Inputs> {
    let mut archive = Archive::open(bytes)?;
    let inputs = match (archive.names(), model.inputs()) {
        // `numpy.savez(file, x)` calls its array `arr_0`.
        ([name], [only]) if find(model, name).is_err() => vec![only],
        (names, _) => names.iter().map(|name| find(model, name)).collect::<Result<_>>()?,
    };
    let read = |(index, input): (usize, &ValueInfo)| {
        let value = convert(archive.read(index)?.into(), input)
            .with_context(|| format!("input {:?}", input.name()))?;
        Ok((input.name().to_owned(), value))
    };
    inputs.into_iter().enumerate().map(read).collect()
}
