//! Changes the files of a folder: all of them, or none.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::signals::Postponement;
use super::sources::Sources;
use crate::terminal;

/// Changes that take effect at [`commit`](Self::commit). Dropped before that, it leaves no trace.
pub struct Update<'a> {
    folder: &'a Path,
    sources: &'a Sources,
    written: Vec<String>,
    outdated: Vec<PathBuf>,
    staging: TempDir,
    /// Last, so that the staging folder is gone when a signal ends the process.
    signals: Postponement,
}

impl<'a> Update<'a> {
    /// Creates `folder` if need be. The update refuses to touch any of `sources`.
    pub fn begin(folder: &'a Path, sources: &'a Sources) -> Result<Self> {
        let signals = Postponement::begin()?;
        let staging = fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(".opweave-").tempdir_in(folder))
            .with_context(|| cannot_write(folder))?;
        Ok(Self { folder, sources, written: Vec::new(), outdated: Vec::new(), staging, signals })
    }

    /// An empty temporary folder on the same file system.
    pub fn scratch(&self) -> Result<TempDir> {
        tempfile::tempdir_in(&self.staging).with_context(|| cannot_write(self.folder))
    }

    /// Writes a file, and gives the path that it will have.
    pub fn write(
        &mut self,
        file_name: String,
        write: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
    ) -> Result<PathBuf> {
        ensure!(self.signals.pending().is_none(), "interrupted");
        let path = self.folder.join(&file_name);
        self.sources.protect(&path)?;
        let stage = || {
            ensure!(!path.is_dir(), "it is a folder");
            let mut file = BufWriter::new(File::create_new(self.staging.path().join(&file_name))?);
            write(&mut file)?;
            Ok(file.into_inner()?.sync_all()?)
        };
        stage().with_context(|| cannot_write(&path))?;
        self.written.push(file_name);
        Ok(path)
    }

    /// Removes what an earlier run wrote, unless this one has written the file anew.
    /// Tells whether there is such a file.
    pub fn remove_outdated(&mut self, file_name: &str) -> Result<bool> {
        let path = self.folder.join(file_name);
        let is_outdated = path.is_file() && !self.staging.path().join(file_name).exists();
        if is_outdated {
            self.sources.protect(&path)?;
            self.outdated.push(path);
        }
        Ok(is_outdated)
    }

    /// A signal that arrives from here on waits until the folder is consistent again.
    pub fn commit(self) -> Result<()> {
        ensure!(self.signals.pending().is_none(), "interrupted");
        for file_name in &self.written {
            let path = self.folder.join(file_name);
            fs::rename(self.staging.path().join(file_name), &path)
                .with_context(|| cannot_write(&path))?;
        }
        for path in &self.outdated {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        if let [first, rest @ ..] = &self.outdated[..] {
            let more = if rest.is_empty() { "" } else { &format!(" and {} more", rest.len()) };
            terminal::notice(format_args!("removed {}{more}, of an earlier run", first.display()));
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write to {}", path.display())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use anyhow::bail;

    use super::*;

    #[test]
    fn a_failure_leaves_the_folder_as_it_was() {
        let (folder, sources) = (tempfile::tempdir().unwrap(), Sources::default());
        let old = ["first.txt", "outdated.txt"].map(|name| folder.path().join(name));
        old.iter().for_each(|path| fs::write(path, "old").unwrap());

        let mut update = Update::begin(folder.path(), &sources).unwrap();
        update.write("first.txt".into(), |file| Ok(file.write_all(b"new")?)).unwrap();
        assert!(update.remove_outdated("outdated.txt").unwrap());
        let error = update.write("second.txt".into(), |_| bail!("the disk is full")).unwrap_err();
        drop(update);

        assert!(format!("{error:#}").ends_with("second.txt: the disk is full"));
        assert_eq!(old.map(|path| fs::read_to_string(path).unwrap()), ["old", "old"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
