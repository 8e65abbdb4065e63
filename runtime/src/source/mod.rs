//! A model before it is read: where its parts are, and what is changed in it.

mod load;
#[cfg(not(target_family = "wasm"))]
mod save;
mod seed;

pub use self::load::ModelSource;
#[cfg(not(target_family = "wasm"))]
pub use self::save::SaveOptions;
