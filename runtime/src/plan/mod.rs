//! Turns a graph and the shapes of a run into plans, which are plain data, and keeps them.

mod batches;
mod cache;
mod interrupt;
mod output;
mod place;
mod planner;
mod planning;
mod precedent;
mod program;
mod query;
mod recorder;
mod segment;
mod settings;
mod signature;
mod slots;
mod step_report;
mod tracer;
mod weight;
mod whole;

pub(crate) use self::interrupt::Interrupt;
pub(crate) use self::output::Output;
pub(crate) use self::planner::Planner;
pub(crate) use self::planning::{Planning, Stage};
pub(crate) use self::program::Program;
pub(crate) use self::query::Query;
pub(crate) use self::segment::{Command, Location, Outline, Segment, UNIFORM_PAGE, Upload};
pub(crate) use self::settings::Settings;
pub(crate) use self::signature::{Given, Signature, Wanted};
pub use self::step_report::StepReport;
pub(crate) use self::weight::{Origin, Weight, WeightKey};
pub(crate) use self::whole::Plan;
