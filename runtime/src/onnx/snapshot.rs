//! A private copy of what a model reads from files, so that their owner is free to change them.
//!
//! Weights stay on the host for later plans. The copy is a mapping of a temporary file, because the
//! system can take the memory of a mapping back.

use std::io::{self, Read};

use bytes::Bytes;
use opweave_kernels::Result;

/// A copy that is being written.
pub(super) enum Snapshot<'a> {
    #[cfg(not(target_family = "wasm"))]
    File(&'a mut std::fs::File),
    Memory(&'a mut Vec<u8>),
}

impl Snapshot<'_> {
    /// Adds all of `source`. Between two files, the system does the copying.
    pub fn append(&mut self, mut source: impl Read) -> io::Result<()> {
        match self {
            #[cfg(not(target_family = "wasm"))]
            Self::File(file) => io::copy(&mut source, *file).map(drop),
            Self::Memory(bytes) => source.read_to_end(bytes).map(drop),
        }
    }
}

/// What `fill` appends. Where the temporary folder cannot hold that, it is called a second time.
#[cfg(not(target_family = "wasm"))]
pub(super) fn take(mut fill: impl FnMut(&mut Snapshot) -> Result<()>) -> Result<Bytes> {
    in_temporary_file(&mut fill).or_else(|cause| {
        // If the fault lies with the source, it comes up again here.
        let bytes = in_memory(fill)?;
        tracing::warn!(
            "{} bytes of the model stay in memory, as {} cannot hold a copy: {cause}",
            bytes.len(),
            std::env::temp_dir().display()
        );
        Ok(bytes)
    })
}

#[cfg(target_family = "wasm")]
pub(super) use self::in_memory as take;

#[cfg(not(target_family = "wasm"))]
fn in_temporary_file(fill: impl FnOnce(&mut Snapshot) -> Result<()>) -> io::Result<Bytes> {
    let mut file = tempfile::tempfile()?;
    fill(&mut Snapshot::File(&mut file)).map_err(io::Error::other)?;
    // SAFETY: the file has no name, so nobody else can change it.
    unsafe { memmap2::Mmap::map(&file) }.map(Bytes::from_owner)
}

pub(super) fn in_memory(fill: impl FnOnce(&mut Snapshot) -> Result<()>) -> Result<Bytes> {
    let mut bytes = Vec::new();
    fill(&mut Snapshot::Memory(&mut bytes))?;
    Ok(bytes.into())
}
