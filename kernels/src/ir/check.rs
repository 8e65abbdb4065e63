//! Conditions on data, which only a run can test.

use std::sync::Arc;

/// A condition on data that a shader tests.
#[derive(Clone, Debug)]
pub struct Check {
    /// The node that asked for it.
    pub node: u32,
    /// What it means when the condition does not hold.
    pub failure: Failure,
}

/// What a failed [`Check`] means.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The data breaks a rule of the operator, which this message states.
    #[error("{0}")]
    InvalidData(Arc<str>),
    /// No fault of the model: the run succeeds if no input may be appended to.
    #[error("the new items do not belong at the end of the cache")]
    CannotAppend,
}
