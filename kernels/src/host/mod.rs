//! Elements in host memory: their encodings, their storage and arithmetic on them.

mod allowance;
mod arithmetic;
mod data;
mod element;
pub(crate) mod minifloat;
mod op;
mod scalar;

pub use allowance::Allowance;
pub(crate) use arithmetic::apply;
pub use data::HostData;
pub(crate) use data::HostWriter;
pub use element::Element;
pub(crate) use op::Op;
pub use scalar::Scalar;
