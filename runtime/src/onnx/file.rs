//! Reads files, and says what a file is when it is no model.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use opweave_kernels::{Error, Result, error};

pub(super) const LFS_POINTER: &str =
    "it is a Git LFS pointer; fetch the real file with `git lfs pull`";

/// The contents of a file.
pub(crate) fn read(path: &Path) -> Result<Bytes> {
    contents(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => error!(NoSuchFile, "no such file: {}", path.display()),
        _ => error!(Io, "cannot read {}: {cause}", path.display()),
    })
}

fn contents(path: &Path) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    #[cfg(not(target_family = "wasm"))]
    if let Some(map) = map(&mut file)? {
        return Ok(Bytes::from_owner(map));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// Weights stay on the host for later plans. In a mapping, the system can take their memory back.
#[cfg(not(target_family = "wasm"))]
fn map(file: &mut File) -> io::Result<Option<memmap2::Mmap>> {
    use std::io::Seek;

    /// A smaller file is not worth a mapping.
    const LEAST_MAPPED: u64 = 1 << 20;
    /// A smaller file is copied first, so that its owner is free to overwrite it.
    const LEAST_BORROWED: u64 = 64 << 20;

    match file.metadata()?.len() {
        ..LEAST_MAPPED => Ok(None),
        // SAFETY: `Model::open` documents that a file this large must not change while in use.
        LEAST_BORROWED.. => unsafe { memmap2::Mmap::map(&*file) }.map(Some),
        _ => {
            let mapped = tempfile::tempfile().and_then(|mut copy| {
                io::copy(file, &mut copy)?;
                // SAFETY: the copy has no name, so nobody else can change it.
                unsafe { memmap2::Mmap::map(&copy) }
            });
            // Without room for temporary files, the file is read.
            file.rewind()?;
            Ok(mapped.ok())
        }
    }
}

/// Whether this is what Git leaves in place of a large file that it has not fetched.
pub(super) fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.starts_with(b"version https://git-lfs")
}

/// Each text form that the package `onnx` saves opens with the IR version.
fn is_onnx_text(start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(start);
    let first_word = start.trim_start_matches(|character: char| !character.is_alphabetic());
    first_word.starts_with("ir_version") || first_word.starts_with("irVersion")
}

/// The error for `bytes` that did not decode, or that hold no graph.
pub(super) fn diagnose(bytes: &[u8], cause: Option<&prost::DecodeError>) -> Error {
    let start = bytes[..bytes.len().min(256)].trim_ascii_start();
    let cause = cause.map(ToString::to_string).unwrap_or_default();
    // prost names every enclosing field before the reason, and only the reason has spaces.
    let parts = cause.split(": ").skip(1).skip_while(|part| !part.contains(' '));
    let cause = parts.collect::<Vec<_>>().join(": ");
    let reason = match start {
        _ if bytes.is_empty() => "the file is empty",
        _ if is_lfs_pointer(bytes) => LFS_POINTER,
        _ if is_onnx_text(start) => {
            "it is a model in text form or JSON; read it with `onnx.load`, and save it as .onnx"
        }
        [b'<', ..] => "it is an HTML page; download the raw file, not the page that shows it",
        [b'P', b'K', 3, 4, ..] => {
            "it is a zip archive, such as a PyTorch checkpoint; export it to ONNX"
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => "it is a NumPy array",
        [0x1f, 0x8b, ..] => "it is compressed with gzip; unpack it first",
        [_, _, _, _, b'O', b'R', b'T', b'M', ..] => "it is in ONNX Runtime's own .ort format",
        _ if cause.contains("recursion limit") => "its graphs or types are nested too deep",
        // A model starts with the tag of its IR version.
        [0x08, ..] if bytes[0] == 0x08 && cause.contains("underflow") => {
            "the file is truncated; its download may not have finished"
        }
        _ if cause.is_empty() => "it holds no graph",
        _ => {
            return error!(InvalidProtobuf, "not an ONNX model: it is no valid protobuf ({cause})");
        }
    };
    error!(InvalidProtobuf, "not an ONNX model: {reason}")
}
