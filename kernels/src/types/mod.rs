//! The vocabulary of the workspace: element types, shapes, layouts, errors and capabilities.

pub(crate) mod capabilities;
pub(crate) mod dtype;
mod error;
mod features;
mod free_sizes;
mod layout;
pub(crate) mod location;
pub(crate) mod log_level;
mod names;
mod origin;
mod shape;
mod tuning;

pub use self::capabilities::{Capabilities, Tier};
pub use self::dtype::DataType;
pub(crate) use self::dtype::Kind;
pub use self::error::{Error, ErrorKind, Limit, Result};
pub(crate) use self::error::{bail, ensure, error};
pub use self::features::{Features, Matrices, MatrixShapes, Subgroups};
pub use self::free_sizes::Axes;
pub(crate) use self::free_sizes::FreeSizes;
pub use self::layout::Layout;
pub(crate) use self::layout::{Access, Run};
pub use self::location::DataLocation;
pub use self::log_level::LogLevel;
pub use self::names::{Named, UnknownName};
pub(crate) use self::origin::Origin;
pub(crate) use self::shape::{PerAxis, axes_from, capacity, mark_axes, resolve_index, row_major};
pub use self::shape::{Shape, bucket};
pub use self::tuning::{Choices, Decision, Prices, Task};
