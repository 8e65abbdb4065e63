//! Reads ONNX files. Nothing else in the runtime knows protobuf.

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
mod tensor;
mod types;
mod value;
mod walk;

pub(crate) use self::model::{open, parse};
pub(crate) use self::value::{Decoded, decode_name, decode_tensor, decode_value};
