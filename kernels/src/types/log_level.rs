//! How much the runtime says.

use opweave_macros::Named;

/// The least severe kind of message that is shown, numbered as in ONNX Runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Named)]
#[non_exhaustive]
pub enum LogLevel {
    /// One line for each dispatch.
    Verbose = 0,
    /// The adapter in use, and each new plan.
    Info = 1,
    /// Things that work, but not as well as they could.
    Warning = 2,
    /// Failures.
    Error = 3,
    /// Nothing but what ends the process.
    Fatal = 4,
}
