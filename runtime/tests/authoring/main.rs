//! Kernels as an author outside this tree writes them: with the public interface alone.

mod checks;
mod edits;
mod faults;
mod guide;
mod harness;
mod host;
mod kept;
mod model;
#[path = "../support/onnx.rs"]
pub mod onnx;
mod precedence;
mod purity;
mod quoted;

#[path = "../../examples/custom_kernel/kernels.rs"]
mod example;
