//! Quantization, and products of quantized operands.

mod block_product;
mod by_columns;
mod experts;
mod integer_product;
mod quantization;

pub(crate) use self::block_product::{BlockMatrix, multiply_computed, unpack};
pub(crate) use self::experts::{ExpertWeights, Routing};
pub(crate) use self::integer_product::{Codes, along_axis, integer_convolve, integer_matmul};
pub(crate) use self::quantization::{Quantization, quantize_dynamically, single};
