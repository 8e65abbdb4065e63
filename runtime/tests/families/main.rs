//! Holds built-in kernels against plain functions, a file for each family of `kernels/src/ops`.
//!
//! `runtime/python/tests/operators` compares all operators with ONNX Runtime. These tests add what
//! the harness varies: views, fused neighbours, and one shape after another in a session.

mod contrib;
mod fused;
mod image;
mod language;
mod legacy;
mod math;
mod ml;
mod nn;
mod quantized;
mod tensor;
