//! Links plans to the GPU objects of a session, and runs them.

#[cfg(not(target_family = "wasm"))]
mod ahead;
mod executor;
mod feed;
mod growing;
mod link;
mod memory;
pub(crate) mod report;
mod request;
mod resources;
mod run;
mod weights;
mod workspace;
mod workspaces;

pub(crate) use self::executor::Executor;
pub(crate) use self::report::Meter;
pub use self::report::{Phase, RunReport};
pub(crate) use self::request::Request;
