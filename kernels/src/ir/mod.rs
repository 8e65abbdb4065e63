//! What kernels record, as plain data: steps, and the formulas, templates and storage in them.

mod buffer;
mod check;
mod deferral;
mod evaluate;
mod formula;
mod headroom;
mod source;
mod step;
mod template;

pub use self::buffer::{Appending, BufferId, BufferSpec};
pub use self::check::{Check, Failure};
pub(crate) use self::evaluate::Evaluator;
pub(crate) use self::formula::{Action, Formula, Instruction, Leaf, Register};
pub use self::headroom::{Headroom, Lags};
pub use self::source::{Packed, Source};
pub use self::step::Step;
pub(crate) use self::step::{Forwarding, Invocation, Port, Prologue, Role, Transfer, Work};
pub use self::template::{Constant, Template, Uniform};
pub(crate) use self::template::{Field, builtin, embed};
