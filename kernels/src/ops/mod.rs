//! The built-in kernels, by family. `cargo xtask gen` registers each function marked `#[kernel]`.

pub(crate) mod activation;
pub(crate) mod arithmetic;
pub(crate) mod cast;
pub(crate) mod conv;
pub(crate) mod fused;
pub(crate) mod gather;
pub(crate) mod generate;
pub(crate) mod logic;
pub(crate) mod math;
pub(crate) mod matmul;
pub(crate) mod normalization;
pub(crate) mod pool;
pub(crate) mod reduce;
pub(crate) mod shape;
pub(crate) mod slice;
pub(crate) mod softmax;
