//! Matrix products of floats.

mod double;
pub(super) mod gemm;
pub(super) mod matvec;
mod product;
mod recurrent;
pub(super) mod tile;

pub(crate) use self::product::matmul;
pub(crate) use self::recurrent::{Unit, Walk};
