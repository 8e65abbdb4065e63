//! Elements in host memory: their encodings, their storage and arithmetic on them.

mod allowance;
mod arithmetic;
mod contents;
mod data;
mod element;
mod huge_pages;
mod joining;
pub(crate) mod lanes;
pub(crate) mod minifloat;
mod op;
mod parts;
mod product;
mod scalar;

pub use allowance::Allowance;
pub(crate) use arithmetic::apply;
pub use data::HostData;
pub(crate) use data::HostWriter;
pub use element::Element;
pub use huge_pages::ask_for_huge_pages;
pub(crate) use joining::Joining;
pub(crate) use op::Op;
pub(crate) use parts::Part;
pub use parts::{Piece, Threads};
pub(crate) use product::{MULTIPLICATIONS_PER_VISIT, Matrices, multiply};
pub use scalar::Scalar;
