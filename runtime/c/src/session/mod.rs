//! `OrtSession`: a model that is ready to run, what it says about itself, and its runs.

mod binding;
mod loaded;
mod metadata;
pub mod run;

pub use self::binding::Binding;
pub use self::loaded::{INPUTS, OUTPUTS, OVERRIDABLE, Session};
pub use self::metadata::Metadata;
