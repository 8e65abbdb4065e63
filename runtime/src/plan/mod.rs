//! Turns a graph and the shapes of a run into work for the GPU, and remembers the result.

pub(crate) mod cache;
pub(crate) mod finished;
pub(crate) mod interrupt;
pub(crate) mod precedent;
pub(crate) mod program;
pub(crate) mod recorder;
pub(crate) mod report;
pub(crate) mod segment;
pub(crate) mod signature;
pub(crate) mod slots;
pub(crate) mod step_report;
pub(crate) mod tracer;

pub(crate) use self::interrupt::Interrupt;
pub(crate) use self::program::Program;
pub use self::step_report::StepReport;
#[cfg(fuzzing)]
pub(crate) use self::tracer::{Pause, Tracer};
