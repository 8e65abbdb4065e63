//! The files that the command reads and writes.

pub mod folder;
pub mod npy;
pub mod npz;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// Reads a whole file, or says which one could not be read.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
