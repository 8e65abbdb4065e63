//! Plans for new shapes, or for other values that kernels read, by changing the numbers of an earlier plan.
//!
//! Only calls whose inputs have changed are made again, and of those in one class with equal inputs
//! only the first. Only the launches that those calls have steps in are fused again, and likewise
//! once for a class. Whatever would change a shader or a binding is an [`Obstacle`].

mod calls;
mod classes;
mod form;
mod journal;
mod launches;
mod news;
mod obstacle;
mod original;
mod recorder;

pub(super) use self::journal::Task;
pub(super) use self::obstacle::Obstacle;
pub(super) use self::original::Original;
pub(super) use self::recorder::Recorder;
