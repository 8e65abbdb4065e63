//! Where the data files of a model may lie: in its own folder, and below.

use std::path::{Component, Path, PathBuf};

use opweave_kernels::{Result, ensure, error};

/// The file that the model at `model` calls `location`. It need not exist.
pub(super) fn resolve(model: &Path, location: &str) -> Result<PathBuf> {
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
