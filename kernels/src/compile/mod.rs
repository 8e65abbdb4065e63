//! From steps to launches: fusion, the split into structure and numbers, and WGSL.

mod forward;
mod fuse;
mod fused;
mod inverse;
mod launch;
mod pages;
mod prologue;
mod recompute;
mod rounding;
mod shader;
mod target;
#[cfg(test)]
mod tests;
mod uniforms;
mod wgsl;

pub(crate) use self::forward::{Extent, forward};
pub(crate) use self::fuse::Fuser;
pub use self::launch::{Binding, Launch};
pub(crate) use self::pages::Pages;
pub use self::pages::padded_size;
pub(crate) use self::recompute::Recomputer;
pub use self::shader::Shader;
pub(crate) use self::target::Target;

/// The WGSL that counts a compute pass as finished, in the word at binding 0.
pub const PROOF_SHADER: &str = crate::ir::embed!("shared/proof.wgsl");
