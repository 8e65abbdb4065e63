//! A model as plain data: graphs of nodes over numbered values, and what it says about itself.

mod bind;
mod definition;
mod limits;
mod metadata;
mod module;
mod node;
#[cfg(not(target_family = "wasm"))]
mod precision;
mod providers;
mod sort;
mod types;

pub(crate) use self::bind::Bound;
pub(crate) use self::definition::{Declared, Definition};
pub use self::limits::Limits;
pub use self::metadata::Metadata;
pub(crate) use self::module::{Graph, Module};
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::node::Provider;
pub(crate) use self::node::{Node, Operator, STANDARD_DOMAIN, ValueId};
pub use self::types::{Dim, ValueInfo, ValueType};
