//! Reads and writes ONNX files. Nothing else in the runtime knows protobuf.

mod attribute;
mod diagnose;
mod external;
mod file;
mod location;
mod lower;
mod model;
mod opsets;
mod proto;
mod scope;
mod snapshot;
mod source;
mod tensor;
mod types;
mod value;
mod walk;
#[cfg(not(target_family = "wasm"))]
mod write;

pub(crate) use self::source::{Origin, Replacement, Source};
pub(crate) use self::value::{Decoded, decode_name, decode_tensor, decode_value};
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::{
    source::Document,
    write::{Fate, FreeSize},
};
