//! Turns a graph and the shapes of a run into work for the GPU, and remembers the result.

mod cache;
mod finished;
mod interrupt;
mod memory;
mod precedent;
mod program;
mod recorder;
mod report;
mod request;
mod run;
mod segment;
mod signature;
mod slots;
mod tracer;

pub(crate) use self::interrupt::Interrupt;
pub(crate) use self::program::Program;
pub(crate) use self::request::Request;
pub(crate) use self::run::Runner;
#[cfg(fuzzing)]
pub(crate) use self::tracer::{Pause, Tracer};
