//! Says what a file is when it is no model, from its bytes alone.

use opweave_kernels::{Error, Result, error};

pub(super) const LFS_POINTER: &str =
    "it is a Git LFS pointer; fetch the real file with `git lfs pull`";
/// How much of a file tells its format.
pub(super) const TELLING_BYTES: usize = 256;
/// A model starts with the key of its IR version.
const FIRST_KEY: u8 = 0x08;
/// How deep prost lets messages nest.
const MAX_DEPTH: usize = 100;

/// Fails if `start` is that of a known format, and surely not that of a model.
pub(super) fn refuse_other_formats(start: &[u8]) -> Result<()> {
    match other_format(start).filter(|_| start.first() != Some(&FIRST_KEY)) {
        Some(reason) => Err(not_a_model(reason)),
        None => Ok(()),
    }
}

/// The error for `bytes` that did not decode.
pub(super) fn undecodable(bytes: &[u8], cause: prost::DecodeError) -> Error {
    let reason = other_format(bytes).or_else(|| match find_flaw(bytes, 0)? {
        Flaw::TooDeep => Some("its graphs or types are nested too deep"),
        Flaw::EndsEarly if bytes[0] == FIRST_KEY => {
            Some("the file is truncated; its download may not have finished")
        }
        Flaw::EndsEarly | Flaw::Malformed => None,
    });
    let error = match reason {
        Some(reason) => not_a_model(reason),
        None => not_a_model(&format!("it is no valid protobuf ({})", shorten(&cause))),
    };
    error.caused_by(cause)
}

/// The error for `bytes` that decoded, and hold no graph.
pub(super) fn graphless(bytes: &[u8]) -> Error {
    not_a_model(other_format(bytes).unwrap_or("it holds no graph"))
}

/// prost names every enclosing field before the reason, and only the reason has spaces.
fn shorten(cause: &prost::DecodeError) -> String {
    let cause = cause.to_string();
    let parts = cause.split(": ").skip(1).skip_while(|part| !part.contains(' '));
    parts.collect::<Vec<_>>().join(": ")
}

fn not_a_model(reason: &str) -> Error {
    error!(InvalidProtobuf, "not an ONNX model: {reason}")
}

fn other_format(bytes: &[u8]) -> Option<&'static str> {
    let start = &bytes[..bytes.len().min(TELLING_BYTES)];
    Some(match (start, start.trim_ascii_start()) {
        ([], _) => "the file is empty",
        ([b'P', b'K', 3, 4, ..], _) => {
            "it is a zip archive, such as a PyTorch checkpoint; export it to ONNX"
        }
        ([0x1f, 0x8b, ..], _) => "it is compressed with gzip; unpack it first",
        ([_, _, 0, 0, b'O', b'R', b'T', b'M', ..], _) => {
            "it is in ONNX Runtime's own .ort format; use the .onnx file that it was converted from"
        }
        ([_, _, _, _, 0, 0, 0, 0, b'{', ..], _) => {
            "it is a safetensors file, which has weights and no graph; export it to ONNX"
        }
        ([b'G', b'G', b'U', b'F', ..], _) => "it is in the GGUF format; export it to ONNX",
        ([0x93, b'N', b'U', b'M', b'P', b'Y', ..], _) => "it is a NumPy array",
        _ if is_lfs_pointer(start) => LFS_POINTER,
        _ if is_onnx_text(start) => {
            "it is a model in text form or JSON; read it with `onnx.load`, and save it as .onnx"
        }
        (_, [b'<', ..]) => "it is an HTML page; download the raw file, not the page that shows it",
        _ => return None,
    })
}

/// Whether this is what Git leaves in place of a large file that it has not fetched.
pub(super) fn is_lfs_pointer(start: &[u8]) -> bool {
    start.starts_with(b"version https://git-lfs")
}

/// Each text form that the package `onnx` saves opens with the IR version.
fn is_onnx_text(start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(start);
    let first_word = start.trim_start_matches(|character: char| !character.is_alphabetic());
    first_word.starts_with("ir_version") || first_word.starts_with("irVersion")
}

#[derive(Debug, PartialEq)]
enum Flaw {
    EndsEarly,
    Malformed,
    TooDeep,
}

/// Walks a message without its schema. A field that is no message is text or data, and no flaw.
fn find_flaw(mut message: &[u8], depth: usize) -> Option<Flaw> {
    if depth > MAX_DEPTH {
        return Some(Flaw::TooDeep);
    }
    while !message.is_empty() {
        match take_field(&mut message) {
            Ok(Some(inner)) if find_flaw(inner, depth + 1) == Some(Flaw::TooDeep) => {
                return Some(Flaw::TooDeep);
            }
            Ok(_) => {}
            Err(flaw) => return Some(flaw),
        }
    }
    None
}

/// Takes a field off `message`, and gives its content if that could be a message.
fn take_field<'a>(message: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Flaw> {
    let key = take_varint(message)?;
    let (length, is_delimited) = match (key >> 3, key & 7) {
        (1.., 0) => return take_varint(message).map(|_| None),
        (1.., 1) => (8, false),
        (1.., 2) => (take_varint(message)?, true),
        (1.., 5) => (4, false),
        _ => return Err(Flaw::Malformed),
    };
    let length = usize::try_from(length).map_err(|_| Flaw::EndsEarly)?;
    let content = message.split_off(..length).ok_or(Flaw::EndsEarly)?;
    Ok(is_delimited.then_some(content))
}

fn take_varint(message: &mut &[u8]) -> Result<u64, Flaw> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = message.split_off_first().ok_or(Flaw::EndsEarly)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(number);
        }
    }
    Err(Flaw::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(depth: usize) -> Vec<u8> {
        (0..depth).fold(Vec::new(), |inner, _| {
            let mut outer = vec![0x3a];
            prost::encode_length_delimiter(inner.len(), &mut outer).unwrap();
            [outer, inner].concat()
        })
    }

    #[test]
    fn flaws_are_told_apart() {
        let cases: [(&[u8], _); 8] = [
            (&[0x08, 10, 0x3a, 2, 0xff, 0xff], None),
            (&[0x08], Some(Flaw::EndsEarly)),
            (&[0x08, 10, 0x3a, 0x80], Some(Flaw::EndsEarly)),
            (&[0x08, 10, 0x3a, 3, 0, 0], Some(Flaw::EndsEarly)),
            (&[0x08, 10, 0, 0], Some(Flaw::Malformed)),
            (&[0xff; 11], Some(Flaw::Malformed)),
            (&nested(MAX_DEPTH), None),
            (&nested(MAX_DEPTH + 1), Some(Flaw::TooDeep)),
        ];
        for (bytes, flaw) in cases {
            assert_eq!(find_flaw(bytes, 0), flaw, "{bytes:?}");
        }
    }

    #[test]
    fn a_model_is_not_taken_for_another_format() {
        assert!(refuse_other_formats(b"\x08\x08\x12\x09ORTModule").is_ok());
        assert!(refuse_other_formats(b"\x14\0\0\0ORTM").is_err());
        assert!(refuse_other_formats(b"\x40\x01\0\0\0\0\0\0{\"weight\"").is_err());
    }
}
