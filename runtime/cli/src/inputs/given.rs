//! Inputs from files.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use opweave::{Model, Value, ValueInfo};

use super::convert::convert;
use super::{Inputs, find, only_input, resolve, split};
use crate::files::npz::Archive;
use crate::files::sources::Sources;
use crate::files::{self, json, npy, npz};

#[derive(clap::Args)]
pub struct Given {
    /// An input, from a .npy, .npz or .pb file, or a map from a .json file. NAME= may be left out for a model's only input,
    /// and for a .npz file whose arrays are named after the inputs
    #[arg(short, long = "input", value_name = "NAME=FILE")]
    inputs: Vec<String>,
}

impl Given {
    /// Reads the files, converts each to its input's type, and adds them to `sources`.
    pub fn read(&self, model: &Model, sources: &mut Sources) -> Result<Inputs> {
        let mut inputs = Inputs::new();
        for argument in &self.inputs {
            let (input, path) = parse(model, argument)?;
            match input {
                Some(input) => {
                    let value = files::read(path)
                        .and_then(|bytes| read_one(input, path, bytes))
                        .with_context(|| format!("input {:?}", input.name()))?;
                    inputs.push((input.name().to_owned(), value));
                }
                None => inputs.extend(read_unnamed(model, path)?),
            }
            sources.add(path);
        }

        let mut seen = HashSet::new();
        for (name, _) in &inputs {
            ensure!(seen.insert(name), "input {name:?} is given twice");
        }
        Ok(inputs)
    }
}

/// Splits `NAME=FILE` or `FILE`. A path may hold a `=` too, as in `lr=0.1/x.npy`.
fn parse<'m, 'a>(model: &'m Model, argument: &'a str) -> Result<(Option<&'m ValueInfo>, &'a Path)> {
    let whole = Path::new(argument);
    match split(model, argument) {
        Some((input, path)) if Path::new(path).exists() || !whole.exists() => {
            Ok((Some(input), Path::new(path)))
        }
        _ if whole.exists() || !argument.contains('=') => Ok((None, whole)),
        _ => resolve(model, argument).map(|(input, path)| (Some(input), Path::new(path))),
    }
}

/// Reads an archive of inputs, or else the model's only input.
fn read_unnamed(model: &Model, path: &Path) -> Result<Inputs> {
    let bytes = files::read(path)?;
    if bytes.starts_with(npz::MAGIC) {
        return read_all(model, bytes).with_context(|| path.display().to_string());
    }
    let input = only_input(model, path.display())?;
    let value =
        read_one(input, path, bytes).with_context(|| format!("input {:?}", input.name()))?;
    Ok(vec![(input.name().to_owned(), value)])
}

fn read_one(input: &ValueInfo, path: &Path, bytes: Vec<u8>) -> Result<Value> {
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
    } else if bytes.is_empty() {
        bail!("the file is empty")
    } else if files::has_extension(path, "pb") {
        Ok(Value::from_onnx(&bytes, input.value_type())?)
    } else if files::has_extension(path, "json") {
        json::read(&bytes, input.value_type())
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
