//! Fetches the data of the tensors that lie in other files.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use opweave_kernels::{DataType, Error, Result, bail, ensure, error};
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::SourceFile;
use super::proto::{self, text};
use super::{diagnose, location, snapshot, tensor};
use crate::graph::Limits;

/// `TensorProto.DataLocation.EXTERNAL`.
pub(super) const EXTERNAL: i32 = 1;
/// Stands for a model in a folder of data, since locations are relative to a model.
const ANY_MODEL: &str = "model";

/// Where the data files of a model are.
pub(super) enum DataFiles<'a> {
    None {
        advice: &'static str,
    },
    In(&'a Path),
    /// In the folder of this model.
    Beside(&'a SourceFile),
}

/// A tensor, and where it says that its data is.
struct Reference<'a> {
    tensor: &'a mut proto::Tensor,
    location: String,
    range: Range<u64>,
}

/// A file, and all that is wanted of it.
struct Wanted<'a> {
    file: SourceFile,
    references: Vec<Reference<'a>>,
}

/// Gives each external tensor among `tensors` its data, as if the model held that itself.
/// It comes from the files `in_memory`, or else from `files`. Returns those that were read.
pub(super) fn fetch(
    tensors: Vec<&mut proto::Tensor>,
    in_memory: &[(String, Bytes)],
    files: DataFiles,
    limits: &Limits,
) -> Result<Vec<PathBuf>> {
    let external = tensors.into_iter().filter(|tensor| tensor.data_location == EXTERNAL);
    let references = external.map(|tensor| Reference::new(tensor, limits));
    let references = from_memory(references.collect::<Result<_>>()?, in_memory)?;
    let Some(first) = references.first() else { return Ok(Vec::new()) };
    match files {
        DataFiles::None { advice } => Err(first.missing(advice)),
        DataFiles::In(folder) => from_folder(references, &folder.join(ANY_MODEL)),
        DataFiles::Beside(model) => {
            let paths = from_folder(references, model.path())?;
            model.ensure_unchanged().map(|()| paths)
        }
    }
}

/// The locations that `tensors` say their data is in, however many of them are valid.
pub(super) fn locations(tensors: &[&mut proto::Tensor]) -> FxHashSet<String> {
    let entries = tensors.iter().flat_map(|tensor| &tensor.external_data);
    entries.filter(|entry| entry.key == "location").map(|entry| text(&entry.value)).collect()
}

/// Returns the references to other files.
fn from_memory<'a>(
    references: Vec<Reference<'a>>,
    files: &[(String, Bytes)],
) -> Result<Vec<Reference<'a>>> {
    fn key(location: &str) -> &str {
        location.trim_start_matches("./")
    }
    let mut by_location = FxHashMap::default();
    for (location, bytes) in files {
        let is_new = by_location.insert(key(location), bytes).is_none_or(|other| other == bytes);
        ensure!(is_new, InvalidInput, "the data file {location:?} is given twice");
    }
    let mut others = Vec::new();
    for reference in references {
        match by_location.get(key(&reference.location)) {
            Some(bytes) => {
                reference.check_file(bytes, bytes.len() as u64)?;
                reference.fill(bytes);
            }
            None => others.push(reference),
        }
    }
    Ok(others)
}

/// One snapshot holds what is wanted of all files, however many and however large they are.
fn from_folder(references: Vec<Reference>, model: &Path) -> Result<Vec<PathBuf>> {
    let mut files = group_by_file(references, model)?;
    let mut length = 0;
    let parts: Vec<_> = files.iter_mut().map(|wanted| wanted.pack(&mut length)).collect();
    let bytes = snapshot::take(|snapshot| {
        files.iter().zip(&parts).try_for_each(|(wanted, parts)| wanted.file.copy(parts, snapshot))
    })?;

    files.iter().try_for_each(|wanted| wanted.file.ensure_unchanged())?;
    let found = bytes.len() as u64;
    ensure!(found == length, Io, "the data files gave {found} bytes, where {length} were expected");
    let paths = files.iter().map(|wanted| wanted.file.path().to_owned()).collect();
    let references = files.into_iter().flat_map(|wanted| wanted.references);
    references.for_each(|reference| reference.fill(&bytes));
    Ok(paths)
}

fn group_by_file<'a>(references: Vec<Reference<'a>>, model: &Path) -> Result<Vec<Wanted<'a>>> {
    let mut by_location = BTreeMap::<String, Vec<Reference>>::new();
    for reference in references {
        by_location.entry(reference.location.clone()).or_default().push(reference);
    }
    // Several locations can name one file.
    let mut by_path = BTreeMap::<PathBuf, Wanted>::new();
    for (location, references) in by_location {
        let blame = |error| tensor::blame(error, &references[0].tensor.name);
        let path = location::resolve(model, &location).map_err(blame)?;
        let unreadable = |error: Error| blame(error.within("external data"));
        let file = SourceFile::new(&path).map_err(unreadable)?;
        let (_, start) = file.open().map_err(unreadable)?;
        references.iter().try_for_each(|reference| reference.check_file(&start, file.length()))?;
        let wanted = by_path.entry(path).or_insert(Wanted { file, references: Vec::new() });
        wanted.references.extend(references);
    }
    Ok(by_path.into_values().collect())
}

impl Wanted<'_> {
    /// The parts of the file that follow the first `length` bytes of a snapshot, each byte once.
    /// The references then point into that snapshot.
    fn pack(&mut self, length: &mut u64) -> Vec<Range<u64>> {
        self.references.sort_by_key(|reference| reference.range.start);
        let mut parts: Vec<Range<u64>> = Vec::new();
        for Reference { range, .. } in &mut self.references {
            let mut part =
                parts.pop_if(|last| range.start <= last.end).unwrap_or(range.start..range.start);
            *length += range.end.saturating_sub(part.end);
            part.end = part.end.max(range.end);
            *range = *length - (part.end - range.start)..*length - (part.end - range.end);
            parts.push(part);
        }
        parts
    }
}

impl<'a> Reference<'a> {
    fn new(tensor: &'a mut proto::Tensor, limits: &Limits) -> Result<Self> {
        let place = Self::place(tensor, limits);
        let (location, range) = place.map_err(|error| tensor::blame(error, &tensor.name))?;
        Ok(Self { tensor, location, range })
    }

    fn place(tensor: &proto::Tensor, limits: &Limits) -> Result<(String, Range<u64>)> {
        let (dtype, shape) = tensor::header(tensor)?;
        ensure!(dtype != DataType::String, InvalidModel, "strings cannot be external data");
        let size = tensor::byte_size(dtype, &shape)? as u64;
        limits.check_tensor(dtype, &shape)?;

        let entry = |key: &str| {
            let mut entries = tensor.external_data.iter();
            // As with onnx itself, the last entry of a key counts.
            entries.rfind(|entry| entry.key == key).map(|entry| text(&entry.value))
        };
        let number = |key: &str| {
            let invalid = |value| error!(InvalidModel, "the external data's {key} is {value:?}");
            entry(key).map(|value| value.parse::<u64>().map_err(|_| invalid(value))).transpose()
        };
        let Some(location) = entry("location") else {
            bail!(InvalidModel, "the external data has no location")
        };
        let offset = number("offset")?.unwrap_or(0);
        let length = number("length")?.filter(|&length| length > 0).unwrap_or(size);
        Ok((location, offset..offset.saturating_add(length)))
    }

    /// Fails unless a file with this start and length can hold the data.
    fn check_file(&self, start: &[u8], length: u64) -> Result<()> {
        let (location, end) = (&self.location, self.range.end);
        let error = if diagnose::is_lfs_pointer(start) {
            error!(InvalidModel, "the data file {location:?}: {}", diagnose::LFS_POINTER)
        } else if end > length {
            error!(
                InvalidModel,
                "the data file {location:?} is too short: it has {length} bytes, \
                 and the tensor ends at {end}"
            )
        } else {
            return Ok(());
        };
        Err(tensor::blame(error, &self.tensor.name))
    }

    fn missing(&self, advice: &str) -> Error {
        let error = error!(InvalidModel, "the data lies in the file {:?}; {advice}", self.location);
        tensor::blame(error, &self.tensor.name)
    }

    /// The range must lie within `bytes`.
    fn fill(self, bytes: &Bytes) {
        self.tensor.raw_data =
            Some(bytes.slice(self.range.start as usize..self.range.end as usize));
        self.tensor.external_data.clear();
        self.tensor.data_location = 0;
    }
}
