//! A folder of private files, which appear whole and go again when they take too much room.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// The folder may be one with other files. Only those that end in this are ever removed.
const SUFFIX: &str = ".opweave-cache";

/// Its files take about `ROOM` bytes at most, for all adapters and releases together.
pub(super) struct Folder<const ROOM: u64 = { 256 << 20 }> {
    path: PathBuf,
    /// What this process has written.
    written: AtomicU64,
}

impl<const ROOM: u64> Folder<ROOM> {
    /// Of one file. The folder is also trimmed whenever so much has been written.
    const LARGEST: u64 = ROOM / 16;

    pub fn new(path: PathBuf) -> Self {
        Self { path, written: AtomicU64::new(0) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read(&self, stem: &str) -> io::Result<Vec<u8>> {
        let path = self.path_of(stem);
        // Opening a pipe would wait for ever.
        if !fs::metadata(&path)?.is_file() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let file = File::options().read(true).write(cfg!(windows)).open(path)?;
        if !is_private(&file.metadata()?) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let mut bytes = Vec::new();
        (&file).take(Self::LARGEST).read_to_end(&mut bytes)?;
        // What has been used last is removed last. Windows lets only a writer say so.
        drop(file.set_modified(SystemTime::now()));
        Ok(bytes)
    }

    pub fn write(&self, stem: &str, bytes: &[u8]) -> io::Result<()> {
        let size = footprint(bytes.len() as u64);
        if size > Self::LARGEST {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.path)?;

        let before = self.written.fetch_add(size, Ordering::Relaxed);
        if before.div_ceil(Self::LARGEST) != (before + size).div_ceil(Self::LARGEST) {
            self.trim()?;
        }
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.path)?;
        file.write_all(bytes)?;
        file.persist(self.path_of(stem))?;
        Ok(())
    }

    /// Makes room for what may be written before the next time.
    fn trim(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let is_ours = entry.file_name().to_str()?.ends_with(SUFFIX);
            let metadata = is_ours.then(|| entry.metadata())?.ok()?;
            Some((Reverse(metadata.modified().ok()?), footprint(metadata.len()), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.path)?.flatten().filter_map(describe).collect();
        files.sort_unstable();
        let mut taken = 2 * Self::LARGEST;
        for (_, size, path) in files {
            taken = taken.saturating_add(size);
            if taken > ROOM {
                // Another process may be doing the same.
                drop(fs::remove_file(path));
            }
        }
        Ok(())
    }

    fn path_of(&self, stem: &str) -> PathBuf {
        self.path.join(format!("{stem}{SUFFIX}"))
    }
}

/// What a file takes of a disk.
fn footprint(size: u64) -> u64 {
    size.max(1).next_multiple_of(4096)
}

/// Whether nobody else can have written the file. A driver runs what it finds in one.
#[cfg(unix)]
fn is_private(file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: it takes nothing, and cannot fail.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

/// The access list of the user's folder sees to it.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}
