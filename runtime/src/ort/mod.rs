//! ONNX Runtime's conventions, for front ends that stand in for it: the keys of its options, and
//! IO binding. A Rust program needs none of this.

mod binding;
mod config;
mod keys;
mod provider;

pub use self::binding::{Binding, Destination, Handle, Reading, deliver};
pub use self::config::{Config, RunConfig};
pub use self::provider::ProviderOptions;
