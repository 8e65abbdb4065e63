//! The operators of opweave, and all that they are written with.
//!
//! This crate is internal and has no stable interface: depend on `opweave`, whose module `kernel`
//! is what kernel authors use. Nothing here touches a GPU. Kernels record steps in a [`Context`],
//! and [`trace::Trace`] turns those into launches for the runtime.

extern crate self as opweave;

mod capabilities;
mod context;
mod dispatch;
mod dtype;
mod error;
mod expr;
mod generated;
mod headroom;
mod host;
mod layout;
mod ledger;
mod location;
mod log_level;
mod names;
mod ops;
mod pages;
mod primitives;
pub mod registry;
mod shader;
mod shape;
mod source;
mod tensor;
pub mod trace;
mod value;

pub use capabilities::{Capabilities, Matrices, Tier};
pub use context::Context;
pub use dispatch::Dispatch;
pub use dtype::DataType;
pub use error::{Error, ErrorKind, Result};
pub use expr::Expr;
pub use generated::registry::KERNELS;
pub use headroom::{Appending, Headroom};
pub use host::{Allowance, Element, HostData, Scalar};
pub use layout::Layout;
pub use location::DataLocation;
pub use log_level::LogLevel;
pub use names::UnknownName;
pub use pages::padded_size;
pub use registry::{Host, Kernel};
pub use shader::{Constant, Shader, Template, Uniform};
pub use shape::{Shape, bucket};
pub use source::{BufferId, Packed, Source};
pub use tensor::Tensor;
pub use value::{Sequence, Value};

/// What the expansion of `#[kernel]` and the generated tables name.
#[doc(hidden)]
pub mod __private {
    pub use crate::DataType;
    pub use crate::names::{Named, UnknownName};
    pub use crate::registry::{Arity, Declaration, IntoOutputs, Kernel, Parameter};
    pub use crate::registry::{attribute, attribute_or, declare, input, variadic};
}

/// What nearly every file of kernels uses.
mod prelude {
    pub(crate) use opweave_macros::kernel;

    pub(crate) use crate::{Context, DataType, Expr, Host, Result, Shape, Tensor, bail, ensure};
}
