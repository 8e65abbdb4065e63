//! Describes the steps of a plan.

use std::fmt;

/// One dispatch of a plan. It displays as a line for people, whose wording may change: the nodes
/// that it covers, the types, sizes and strides of its operands, and its workgroups.
#[derive(Clone, Debug)]
pub struct StepReport {
    name: &'static str,
    description: String,
    wgsl: String,
}

impl StepReport {
    pub(crate) fn new(name: &'static str, description: String, wgsl: String) -> Self {
        Self { name, description, wgsl }
    }

    /// The name of its shader's template, such as `gemm`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The text of its shader.
    pub fn wgsl(&self) -> &str {
        &self.wgsl
    }
}

impl fmt::Display for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
