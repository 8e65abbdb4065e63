//! Tensors whose data lies in another file.

use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use opweave_kernels::{Result, bail, ensure, error};
use rustc_hash::FxHashMap;

use super::file;
use super::proto::{self, text};

/// The data files of one model, each opened once.
#[derive(Default)]
pub(crate) struct ExternalData {
    model: Option<PathBuf>,
    files: FxHashMap<String, Bytes>,
    /// The paths of those that were read from disk.
    pub(super) opened: Vec<PathBuf>,
}

impl ExternalData {
    pub fn beside(model: &Path) -> Self {
        Self { model: Some(model.to_owned()), ..Self::default() }
    }

    /// Just these files, each under the location that the model gives it.
    #[cfg(target_family = "wasm")]
    pub fn among(files: Vec<(String, Vec<u8>)>) -> Self {
        let entry = |(location, bytes): (String, Vec<u8>)| (key(&location).into(), bytes.into());
        Self { files: files.into_iter().map(entry).collect(), ..Self::default() }
    }

    /// The bytes that `entries` refer to, for a tensor that takes `size`.
    pub(super) fn read(&mut self, entries: &[proto::Entry], size: usize) -> Result<Bytes> {
        let entry = |key: &str| {
            entries.iter().find(|entry| entry.key == key).map(|entry| text(&entry.value))
        };
        let number = |key: &str| {
            let parse = |value: String| {
                value
                    .parse()
                    .map_err(|_| error!(InvalidModel, "the external data's {key} is {value:?}"))
            };
            entry(key).map(parse).transpose()
        };
        let Some(location) = entry("location") else {
            bail!(InvalidModel, "the external data has no location")
        };
        let offset: usize = number("offset")?.unwrap_or(0);
        let length = number("length")?.filter(|&length| length > 0).unwrap_or(size);

        if !self.files.contains_key(key(&location)) {
            let path = self.resolve(&location)?;
            let bytes = file::read(&path).map_err(|error| error.within("external data"))?;
            self.files.insert(key(&location).into(), bytes);
            self.opened.push(path);
        }
        let bytes = &self.files[key(&location)];
        ensure!(
            !file::is_lfs_pointer(bytes),
            InvalidModel,
            "the data file {location:?}: {}",
            file::LFS_POINTER
        );
        let end = offset.saturating_add(length);
        ensure!(
            end <= bytes.len(),
            InvalidModel,
            "the data file {location:?} is too short: it has {} bytes, and the tensor ends at {end}",
            bytes.len()
        );
        Ok(bytes.slice(offset..end))
    }

    fn resolve(&self, location: &str) -> Result<PathBuf> {
        let Some(model) = &self.model else {
            let advice = match cfg!(target_family = "wasm") {
                true => "pass it as external data",
                false => "open the model by its path",
            };
            bail!(InvalidModel, "the data lies in the file {location:?}; {advice}")
        };
        let outside =
            || error!(InvalidModel, "the data file {location:?} is outside the model's folder");
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(descends) {
            return Err(outside());
        }
        let path = model.with_file_name(location);
        let Ok(target) = path.canonicalize() else { return Ok(path) };
        if !folders_of(model).any(|folder| target.starts_with(folder)) {
            return Err(outside());
        }
        ensure!(target.is_file(), InvalidModel, "the data file {location:?} is no regular file");
        Ok(target)
    }
}

fn key(location: &str) -> &str {
    location.trim_start_matches("./")
}

/// The folders that count as the model's own, with their links resolved.
///
/// In the Hugging Face cache, a model and its data are both links into their repository's `blobs`.
/// Either entry there may in turn be a link into a store that all repositories share.
fn folders_of(model: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = |file: PathBuf| file.with_file_name(".");
    let blobs = model.read_link().ok().map(|link| folder(model.with_file_name(link)));
    let store = blobs.as_ref().map(|blobs| blobs.join("../../blobs"));
    let store = store.filter(|store| store.join(".huggingface-shared-blobs").is_file());
    let folders =
        [Some(folder(model.to_owned())), model.canonicalize().ok().map(folder), blobs, store];
    folders.into_iter().flatten().filter_map(|folder| folder.canonicalize().ok())
}
