//! The work between two readbacks: its commands, and where their buffers are.

pub(super) mod batches;
mod outline;
mod place;
mod slots;
mod weight;

pub(crate) use self::outline::{Command, Location, Outline, Segment, UNIFORM_PAGE, Upload};
pub(super) use self::place::{Surroundings, place};
pub(crate) use self::weight::{Sliced, Weight, WeightKey};
