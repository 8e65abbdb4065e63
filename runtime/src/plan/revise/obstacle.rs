//! Why a run needs a full trace.

use crate::plan::program::Program;

/// What keeps a plan from being revised. A number is the position of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("there is none for sizes in the same buckets")]
    NothingNear,
    #[error("no input has a free size")]
    FixedSizes,
    #[error("every dispatch is to be described")]
    Described,
    #[error("it depends on much data, or on a kernel that is called in every run")]
    DependsOnData,
    #[error("a loop is too long to be remembered")]
    LongLoop,
    #[error("its tensors are far larger than those of the earlier plan")]
    Outgrown,
    #[error("a tensor is larger than a binding")]
    Pages,
    #[error("a long dispatch is cut into parts")]
    Parts,
    #[error("an input is empty in only one of the runs")]
    EmptyInput,
    #[error("a limit is exceeded")]
    Limit,
    #[error("the run is cancelled")]
    Cancelled,
    #[error("a loop has no iterations")]
    EmptyLoop(u32),
    #[error("another branch is taken, or a loop has another length")]
    Branch(u32),
    #[error("a kernel fails, or asks for a value")]
    Failure(u32),
    #[error("a kernel records other steps")]
    Steps(u32),
    #[error("a result lies in other storage")]
    Storage(u32),
    #[error("a step needs another shader")]
    Shader(u32),
    #[error("a step binds other data")]
    Bindings(u32),
}

impl Obstacle {
    /// For the log, with the name of its node.
    pub fn describe(self, program: &Program) -> String {
        use Obstacle::{Bindings, Branch, EmptyLoop, Failure, Shader, Steps, Storage};
        let call = match self {
            EmptyLoop(node) | Branch(node) | Failure(node) | Steps(node) | Storage(node)
            | Shader(node) | Bindings(node) => program.calls.get(node as usize),
            _ => None,
        };
        call.map_or_else(|| self.to_string(), |call| format!("{self} at {}", call.label))
    }
}

/// Goes on only if `condition` holds.
pub(super) fn require(condition: bool, otherwise: Obstacle) -> Result<(), Obstacle> {
    if condition { Ok(()) } else { Err(otherwise) }
}
