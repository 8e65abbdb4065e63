//! Conditions on data, which only a run can test.

use std::sync::Arc;

/// A condition on data that a shader tests.
#[derive(Clone, Debug)]
pub struct Check {
    /// The node that asked for it.
    pub node: u32,
    /// What to report when it does not hold.
    pub failure: Arc<str>,
}

impl Check {
    /// The failure that is no fault of the model: the run succeeds if no input may be appended to.
    pub const CANNOT_APPEND: &str = "the new items do not belong at the end of the cache";
}
