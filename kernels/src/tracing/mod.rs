//! The runtime's side of a context: it calls kernels, and takes their steps as launches.

mod footprint;
mod input;
mod output;
mod probe;
mod replay;
mod tensors;
#[cfg(test)]
mod tests;
mod trace;

pub use self::footprint::Footprint;
pub use self::input::Input;
pub use self::output::{Stored, settle};
pub use self::probe::{Load, Probe};
pub use self::replay::{Replay, Snapshot};
pub use self::tensors::*;
pub use self::trace::{Attempt, Demand, Trace};
