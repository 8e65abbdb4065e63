//! The files of a model, which somebody may be saving anew while they are read.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;
use opweave_kernels::{Error, Result, ensure, error};

use super::diagnose;
use super::snapshot::{self, Snapshot};

/// A file as it was first seen.
pub(super) struct SourceFile {
    path: PathBuf,
    /// A pipe has none.
    version: Option<Version>,
}

#[derive(Clone, Copy, PartialEq)]
struct Version {
    length: u64,
    modified: Option<SystemTime>,
}

impl SourceFile {
    pub fn new(path: &Path) -> Result<Self> {
        let version = version(path).map_err(|cause| unreadable(path, cause))?;
        Ok(Self { path: path.to_owned(), version })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn length(&self) -> u64 {
        self.version.map_or(0, |version| version.length)
    }

    /// The file, with enough of it read to tell its format.
    pub fn open(&self) -> Result<(File, Vec<u8>)> {
        let open = || {
            let (file, mut start) = (File::open(&self.path)?, Vec::new());
            (&file).take(diagnose::TELLING_BYTES as u64).read_to_end(&mut start)?;
            Ok((file, start))
        };
        open().map_err(|cause| unreadable(&self.path, cause))
    }

    /// A copy of the whole file. One of another format is refused first, however large it is.
    pub fn read_model(&self) -> Result<Bytes> {
        let failed = |cause| unreadable(&self.path, cause);
        let (mut file, start) = self.open()?;
        diagnose::refuse_other_formats(&start)
            .map_err(|error| error.within(self.path.display()))?;

        let mut is_read = false;
        let mut copy = |snapshot: &mut Snapshot| {
            if std::mem::replace(&mut is_read, true) {
                file.seek(SeekFrom::Start(start.len() as u64))?;
            }
            snapshot.append(&start[..])?;
            snapshot.append(&file)
        };
        let bytes = snapshot::take(|snapshot| copy(snapshot).map_err(failed))?;
        self.ensure_unchanged()?;
        Ok(bytes)
    }

    /// Appends these parts of the file to `snapshot`.
    pub fn copy(&self, parts: &[Range<u64>], snapshot: &mut Snapshot) -> Result<()> {
        let mut copy = || {
            let mut file = File::open(&self.path)?;
            parts.iter().try_for_each(|part| {
                file.seek(SeekFrom::Start(part.start))?;
                snapshot.append((&file).take(part.end - part.start))
            })
        };
        copy().map_err(|cause| unreadable(&self.path, cause))
    }

    /// Fails if what has been read could be a mix of two versions.
    pub fn ensure_unchanged(&self) -> Result<()> {
        ensure!(
            version(&self.path).is_ok_and(|now| now == self.version),
            Io,
            "{} changed while it was being read; open the model again once it is saved",
            self.path.display()
        );
        Ok(())
    }
}

fn version(path: &Path) -> io::Result<Option<Version>> {
    let file = fs::metadata(path)?;
    Ok(file.is_file().then(|| Version { length: file.len(), modified: file.modified().ok() }))
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    let error = match cause.kind() {
        io::ErrorKind::NotFound => error!(NoSuchFile, "no such file: {}", path.display()),
        _ => error!(Io, "cannot read {}: {cause}", path.display()),
    };
    error.caused_by(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_saved_again_while_it_is_read_is_refused() {
        let edits: [fn(&Path) -> io::Result<()>; 3] = [
            |path| fs::write(path, [8]),
            |path| File::options().write(true).open(path)?.set_modified(SystemTime::UNIX_EPOCH),
            |path| fs::remove_file(path),
        ];
        for edit in edits {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, [8, 10]).unwrap();
            let source = SourceFile::new(file.path()).unwrap();
            assert_eq!(source.read_model().unwrap(), [8, 10][..]);
            edit(file.path()).unwrap();
            let message = source.ensure_unchanged().unwrap_err().to_string();
            assert!(message.contains("changed while it was being read"), "{message}");
        }
    }
}
