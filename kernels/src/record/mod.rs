//! What a kernel is written with.

mod context;
mod declaration;
mod dispatch;
mod expr;
mod flatten;
mod keyed;
mod lending;
mod on_host;
mod packing;
pub(crate) mod prelude;
mod rewindable;
mod slices;
mod tensor;
mod value;

pub use self::context::Context;
pub(crate) use self::context::Primitives;
pub(crate) use self::declaration::Off;
pub use self::declaration::{
    Arity, Attribute, Attributes, Declaration, Flow, FromAttribute, FromHost, FromInput, Host,
    IntoOutputs, Kernel, KernelBuilder, NodeAttributes, Outcome, Parameter, Prepare, Prepared,
    Subgraph, SubgraphCall, attribute, attribute_or, declaration, declare, input, intern,
    intern_template, prepare, variadic,
};
pub use self::dispatch::Dispatch;
pub use self::expr::Expr;
pub use self::keyed::{Keyed, Keying};
pub use self::tensor::Tensor;
pub use self::value::{Carry, Sequence, Value};
