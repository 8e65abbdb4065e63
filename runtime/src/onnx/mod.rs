//! Reads ONNX files. Nothing else in the runtime knows protobuf.

mod attribute;
mod external;
mod file;
mod lower;
mod model;
mod opsets;
mod proto;
mod tensor;
mod types;
mod value;

pub(crate) use self::external::ExternalData;
pub(crate) use self::file::read;
pub(crate) use self::model::load;
pub(crate) use self::value::{Decoded, decode_name, decode_tensor, decode_value};
