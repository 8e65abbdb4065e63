//! Turns a graph and the shapes of a run into work for the GPU, and remembers the result.

mod cache;
mod interrupt;
mod program;
mod report;
mod run;
mod segment;
mod slots;
mod tracer;

pub(crate) use self::interrupt::Interrupt;
pub(crate) use self::program::Program;
pub(crate) use self::run::{Request, Runner};
#[cfg(fuzzing)]
pub(crate) use self::tracer::{Pause, Tracer};
