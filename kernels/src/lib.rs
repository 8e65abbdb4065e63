//! The operators of opweave, and all that they are written with.
//!
//! This crate is internal and has no stable interface: depend on `opweave`, whose module `kernel`
//! is what kernel authors use. Nothing here touches a GPU. Kernels record steps in a [`Context`],
//! and [`trace::Trace`] turns those into launches for the runtime.

extern crate self as opweave;

// The layers. Each uses only those above it, which `tests/layers` holds.
mod types;

mod host;

mod ir;

mod compile;

mod record;

mod primitives;

mod tracing;

mod ops;

mod generated;

pub mod registry;

pub use self::compile::{PROOF_SHADER, Shader, padded_size};
pub use self::generated::registry::KERNELS;
pub use self::host::{Allowance, Element, HostData, Scalar, ask_for_huge_pages};
pub use self::ir::{Appending, BufferId, Constant, Headroom, Packed, Source, Template, Uniform};
pub use self::record::{
    Context, Dispatch, Expr, Host, Kernel, KernelBuilder, Keyed, Keying, Sequence, Tensor, Value,
    intern, intern_template,
};
pub use self::types::{
    Axes, Capabilities, Choices, DataLocation, DataType, Decision, Error, ErrorKind, Features,
    Layout, Limit, LogLevel, MatrixShapes, Prices, Result, Shape, Subgroups, Task, Tier,
    UnknownName, bucket,
};

/// The runtime's side of a [`Context`]: it calls kernels, and takes their steps as launches.
pub mod trace {
    pub use crate::compile::{Binding, Launch};
    pub use crate::host::{Piece, Threads};
    pub use crate::ir::{BufferSpec, Check, Failure, Step};
    pub use crate::tracing::*;
}

/// What the expansion of `#[kernel]` and the generated tables name.
#[doc(hidden)]
pub mod __private {
    pub use crate::record::{Arity, Declaration, IntoOutputs, Kernel, Parameter, Prepare};
    pub use crate::record::{attribute, attribute_or, declare, input, prepare, variadic};
    pub use crate::types::{DataType, Named, UnknownName};
}
