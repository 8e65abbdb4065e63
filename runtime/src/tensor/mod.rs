//! What goes into a run and comes out of it, in host memory or on a device.

mod array;
#[cfg(not(target_family = "wasm"))]
mod download;
mod map;
#[cfg(feature = "ndarray")]
mod ndarray;
mod value;

pub(crate) use self::array::Storage;
pub use self::array::Tensor;
#[cfg(not(target_family = "wasm"))]
pub use self::download::Download;
pub use self::map::{Map, Maps};
pub use self::value::Value;
