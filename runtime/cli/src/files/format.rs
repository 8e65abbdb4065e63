//! Tells what kind of file an input is.

use std::path::Path;

use anyhow::{Result, bail};
use image::ImageFormat;

use super::{npy, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Protobuf,
    Json,
    Table,
    Image(ImageFormat),
    Wav,
}

impl Format {
    /// Goes by the contents where they have a signature, so that a pipe will do.
    pub fn of(path: &Path, bytes: &[u8]) -> Result<Self> {
        if let Some(format) = Self::by_signature(bytes) {
            return Ok(format);
        }
        match (Self::by_extension(path), path.extension()) {
            _ if bytes.is_empty() => bail!("the file is empty"),
            (Some(format @ (Self::Protobuf | Self::Json | Self::Table)), _) => Ok(format),
            (Some(format @ Self::Image(_)), _) => Ok(format),
            (Some(Self::Npy | Self::Npz), _) => bail!("this is not a NumPy .npy or .npz file"),
            (None, None) if let Ok(text) = text::decode(bytes) => {
                Ok(if text.trim_start().starts_with(['[', '{']) { Self::Json } else { Self::Table })
            }
            _ => bail!(
                "this is no format that the command reads: PNG, JPEG, WebP, BMP, TIFF, WAV, \
                 .csv, .tsv, .json, NumPy's .npy and .npz, or ONNX's .pb"
            ),
        }
    }

    /// BMP and PNM are left out: theirs are also how a table may start, as in `BMI,age`.
    fn by_signature(bytes: &[u8]) -> Option<Self> {
        use ImageFormat::{Jpeg, Png, Tiff, WebP};
        match bytes {
            _ if bytes.starts_with(npy::MAGIC) => Some(Self::Npy),
            [b'P', b'K', 3 | 5, 4 | 6, ..] => Some(Self::Npz),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Some(Self::Wav),
            _ => match image::guess_format(bytes) {
                Ok(format @ (Jpeg | Png | Tiff | WebP)) => Some(Self::Image(format)),
                _ => None,
            },
        }
    }

    pub fn by_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "pb" => Some(Self::Protobuf),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "csv" | "tsv" | "tab" | "txt" => Some(Self::Table),
            "wav" => Some(Self::Wav),
            other => ImageFormat::from_extension(other)
                .filter(ImageFormat::reading_enabled)
                .map(Self::Image),
        }
    }
}
