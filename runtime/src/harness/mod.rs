//! Holds a kernel against a plain function on slices.

mod array;
mod bench;
mod cases;
mod compare;
mod search;
mod settings;
mod setup;

pub use self::array::{Array, IntoArrays};
pub use self::settings::Harness;
