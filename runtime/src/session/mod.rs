//! The public face: a model that is ready to run on a device.

#[cfg(not(target_family = "wasm"))]
mod ahead;
mod builder;
mod feed;
mod options;
mod outputs;
mod planners;
#[cfg(not(target_family = "wasm"))]
mod reports;
mod runs;
#[cfg(test)]
mod tests;
#[cfg(not(target_family = "wasm"))]
mod tuning;
#[cfg(not(target_family = "wasm"))]
mod warm_up;

#[cfg(not(target_family = "wasm"))]
pub use self::ahead::Verdict;
pub use self::builder::SessionBuilder;
pub use self::options::RunOptions;
pub use self::outputs::Outputs;
pub use self::runs::Session;
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::{feed::arrange, planners::Recipe};
