//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, anyhow, ensure};
use opweave::Tensor;
use zip::ZipArchive;

use super::npy;

/// An archive whose arrays are unpacked only when asked for.
pub struct Archive {
    zip: ZipArchive<Cursor<Vec<u8>>>,
    names: Vec<String>,
}

impl Archive {
    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        let zip = ZipArchive::new(Cursor::new(bytes))
            .map_err(|error| anyhow!("the .npz archive is truncated or damaged ({error})"))?;
        let workbook_parts = ["xl/workbook.xml", "content.xml"].map(|it| zip.index_for_name(it));
        ensure!(workbook_parts == [None; 2], "this is a spreadsheet; save its table as CSV");
        let names = zip.file_names().map(|file| {
            let file = file?;
            Ok(file.strip_suffix(".npy").unwrap_or(&file).to_owned())
        });
        Ok(Self { names: names.collect::<Result<_>>()?, zip })
    }

    /// The arrays' names, in the order of their indices.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn read(&mut self, index: usize) -> Result<Tensor> {
        let mut unpack = || {
            let mut bytes = Vec::new();
            self.zip.by_index(index)?.read_to_end(&mut bytes)?;
            npy::read(&bytes)
        };
        unpack().with_context(|| format!("array {:?}", self.names[index]))
    }
}
