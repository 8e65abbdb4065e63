//! Named entries for one adapter, driver and release, each of which is read intact or not at all.
//!
//! A file is a line that gives its format, a CRC-32 of the rest and what it is valid for, and
//! then the entry.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::folder::Folder;

const FORMAT: u32 = 1;

pub(crate) struct Store {
    /// A user without a home has none.
    folder: Option<Folder>,
    identity: String,
    /// The entries that hold for this device alone.
    remembered: Mutex<FxHashMap<String, Vec<u8>>>,
    /// Held while the adapter is measured, so that it is measured once, and undisturbed.
    pub measuring: async_lock::Mutex<()>,
}

impl Store {
    pub(super) fn new(folder: Option<PathBuf>, identity: String) -> Self {
        let (remembered, measuring) = Default::default();
        Self { folder: folder.map(Folder::new), identity, remembered, measuring }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(Folder::path)
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        if let Some(entry) = self.remembered.lock().get(name) {
            return Some(entry.clone());
        }
        let mut file = self.folder.as_ref()?.read(&self.stem(name)).ok()?;
        let end_of_line = file.iter().position(|&byte| byte == b'\n')?;
        let entry = file.split_off(end_of_line + 1);
        (file == self.heading(&entry).as_bytes()).then_some(entry)
    }

    pub fn write(&self, name: &str, entry: &[u8]) -> io::Result<()> {
        self.remembered.lock().remove(name);
        let folder = self.folder.as_ref().ok_or_else(|| io::Error::other("there is no home"))?;
        folder.write(&self.stem(name), &[self.heading(entry).as_bytes(), entry].concat())
    }

    /// Has [`read`](Self::read) give `entry`, whatever is on disk.
    pub fn remember(&self, name: &str, entry: Vec<u8>) {
        self.remembered.lock().insert(name.to_owned(), entry);
    }

    fn stem(&self, name: &str) -> String {
        format!("{}-{name}", digest(&self.identity))
    }

    fn heading(&self, entry: &[u8]) -> String {
        format!("opweave cache {FORMAT} {:08x} {}\n", crc32fast::hash(entry), self.identity)
    }
}

/// A part of a file's name, which is the same in every process of one build.
pub(super) fn digest(value: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}
