//! Hands work to the GPU, and waits for it.

#[cfg(target_family = "wasm")]
mod browser;
mod mapping;
#[cfg(not(target_family = "wasm"))]
mod native;
mod wait;

#[cfg(target_family = "wasm")]
pub(crate) use self::browser::Submission;
pub(crate) use self::mapping::Mapping;
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::native::Submission;
pub(crate) use self::wait::Wait;
