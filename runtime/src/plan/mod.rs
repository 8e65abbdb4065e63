//! Turns a graph and the shapes of a run into plans, which are plain data, and keeps them.

mod cache;
mod chain;
mod interrupt;
mod output;
mod planner;
mod planning;
mod program;
mod query;
mod revise;
mod segment;
mod settings;
mod signature;
mod step_report;
#[cfg(test)]
pub(crate) mod tests;
mod tracer;
mod whole;

pub(crate) use self::chain::{Handover, Resumption};
pub(crate) use self::interrupt::Interrupt;
pub(crate) use self::output::Output;
pub(crate) use self::planner::Planner;
pub(crate) use self::planning::Observer;
pub(crate) use self::program::Program;
pub(crate) use self::query::Query;
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::segment::batches::OPERATIONS_PER_BYTE;
pub(crate) use self::segment::{
    Command, Location, Outline, Segment, Sliced, UNIFORM_PAGE, Upload, Weight, WeightKey,
};
pub(crate) use self::settings::Settings;
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::signature::SizeClass;
pub(crate) use self::signature::{Given, Signature, Wanted};
pub use self::step_report::StepReport;
pub(crate) use self::whole::{Ending, Plan};
