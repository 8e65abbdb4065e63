//! Puts a model and its data file in place, each whole or not at all.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use opweave_kernels::{DataType, Error, Result, ensure, error};
use prost::Message;
use tempfile::NamedTempFile;

use crate::onnx::source::{Document, Origin, Source};
use crate::onnx::{external, location, proto, tensor};

/// The most that protobuf's own parsers take.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
/// Of each tensor in a data file, so that a reader can use a mapping of it in place.
const ALIGNMENT: usize = 64;

impl Document {
    /// Initializers of at least `min_bytes` go to the file at `data_location`. A model that is too
    /// large without one gets one that is named after it.
    pub fn write(
        mut self,
        source: &Source,
        path: &Path,
        data_location: Option<&str>,
        min_bytes: usize,
    ) -> Result<()> {
        let is_large = self.model.encoded_len() > MAX_MESSAGE_BYTES;
        let own_location = || format!("{}.data", path.file_name().unwrap_or_default().display());
        let data_location = data_location.map(str::to_owned).or(is_large.then(own_location));

        self.protect(source, path)?;
        let mut drafts = Vec::new();
        if let Some(data_location) = data_location {
            let data_path = location::resolve(path, &data_location)
                .map_err(|error| error!(InvalidInput, "{error}"))?;
            self.protect(source, &data_path)?;
            ensure!(
                identity(&data_path) != identity(path),
                InvalidInput,
                "{} cannot hold both the model and its data",
                path.display()
            );
            let parts = self.move_data_out(&data_location, min_bytes)?;
            drafts.push((draft(&data_path, &parts)?, data_path));
        }
        ensure!(
            self.model.encoded_len() <= MAX_MESSAGE_BYTES,
            Unsupported,
            "the model exceeds 2 GiB even without its initializers of {min_bytes} bytes or more"
        );
        drafts.push((draft(path, &[self.model.encode_to_vec().into()])?, path.to_owned()));

        for (draft, path) in drafts {
            draft.persist(&path).map_err(|refusal| unwritable(&path, refusal.error))?;
        }
        Ok(())
    }

    /// Fails if `path` is a file that the model was read from.
    fn protect(&self, source: &Source, path: &Path) -> Result<()> {
        let model = match &source.origin {
            Origin::File(model) => Some(model),
            Origin::Bytes(_) => None,
        };
        let target = identity(path);
        ensure!(
            !model.into_iter().chain(&self.claimed_files).any(|own| identity(own) == target),
            InvalidInput,
            "will not replace {}, which belongs to the source model; choose another name",
            path.display()
        );
        Ok(())
    }

    /// Makes the large initializers refer to `location`, and returns the parts of that file.
    fn move_data_out(&mut self, location: &str, min_bytes: usize) -> Result<Vec<Bytes>> {
        let (mut parts, mut length) = (Vec::new(), 0_usize);
        for initializer in self.model.graph.iter_mut().flat_map(|graph| &mut graph.initializer) {
            let (shape, data) = tensor::contents(initializer)?;
            let size = data.bytes().len();
            if data.dtype() == DataType::String || size < min_bytes.max(1) {
                continue;
            }
            let offset = length.next_multiple_of(ALIGNMENT);
            parts.extend([vec![0; offset - length].into(), data.bytes().clone()]);
            length = offset + size;

            let entries = [
                ("location", location.to_owned()),
                ("offset", offset.to_string()),
                ("length", size.to_string()),
            ];
            let entry = |(key, value): (&'static str, String)| proto::Entry {
                key: key.into(),
                value: value.into(),
            };
            *initializer = proto::Tensor {
                raw_data: None,
                external_data: entries.map(entry).into(),
                data_location: external::EXTERNAL,
                ..tensor::message(std::mem::take(&mut initializer.name), &shape, &data)
            };
        }
        Ok(parts)
    }
}

/// The same for all spellings of a file's path, even before the file exists.
fn identity(path: &Path) -> PathBuf {
    let in_folder = || Some(path.with_file_name(".").canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

/// A file with these parts, which can be renamed to `path`.
fn draft(path: &Path, parts: &[Bytes]) -> Result<NamedTempFile> {
    let write = || {
        // Made like any new file, since a temporary one is readable only by its owner.
        let create = |path: &Path| std::fs::File::create_new(path);
        let file = tempfile::Builder::new().make_in(path.with_file_name("."), create)?;
        let mut writer = BufWriter::new(file);
        parts.iter().try_for_each(|part| writer.write_all(part))?;
        let file = writer.into_inner()?;
        file.as_file().sync_all()?;
        Ok(file)
    };
    write().map_err(|cause| unwritable(path, cause))
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    error!(Io, "cannot write {}: {cause}", path.display()).caused_by(cause)
}
