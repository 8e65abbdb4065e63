//! From `--input` and `--shape` to the values that a model runs on.

mod argument;
mod axes;
mod convert;
mod declared;
mod elements;
mod given;
mod made_up;
mod maps;
mod masks;
mod nested;
mod picture;
mod reading;
mod sound;
mod tabular;

pub use declared::{Inputs, accepted};
pub use given::Given;
pub use made_up::{Invention, MadeUp, complete_inputs};
