//! Matrix products of floats.

pub(super) mod gemm;
pub(super) mod matvec;
mod product;
pub(super) mod tile;

pub(crate) use self::product::matmul;
