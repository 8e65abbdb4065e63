//! Describes the steps of a plan.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use opweave_kernels::trace::{BufferSpec, Launch};
use opweave_kernels::{Decision, Result, Shader};

use super::program::Program;
use super::segment::batches;

/// One dispatch of a plan. It displays as a line for people, whose wording may change: the nodes
/// that it covers, the types, sizes and strides of its operands, and its workgroups.
#[derive(Clone, Debug)]
pub struct StepReport {
    nodes: Vec<String>,
    operators: Vec<String>,
    description: String,
    shader: Shader,
    operations: u64,
    bytes: u64,
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser does not tune"))]
    pub(crate) decision: Option<Decision>,
    pub(crate) time: Option<Range<Duration>>,
}

impl StepReport {
    pub(super) fn new(launch: &Launch, program: &Program, buffers: &[BufferSpec]) -> Self {
        let calls = launch.nodes.iter().filter_map(|&node| program.calls.get(node as usize));
        let nodes: Vec<_> = calls.clone().map(|call| call.name.clone()).collect();
        Self {
            description: format!("{nodes:?}: {launch}"),
            nodes,
            operators: calls.map(|call| call.operator.clone()).collect(),
            shader: launch.shader.clone(),
            operations: launch.operations,
            bytes: batches::bytes(launch, buffers),
            decision: launch.decision,
            time: None,
        }
    }

    /// The name of its shader's template, such as `gemm`.
    pub fn name(&self) -> &str {
        self.shader.name()
    }

    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn is_authors(&self) -> bool {
        !self.shader.is_trusted()
    }

    /// The names of the nodes whose work it does.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// The operator of each of those nodes, such as `MatMul`.
    pub fn operators(&self) -> &[String] {
        &self.operators
    }

    /// Renders the text of its shader.
    pub fn wgsl(&self) -> Result<String> {
        self.shader.wgsl()
    }

    /// The multiplications and additions of its matrix products; 0 if it has none.
    pub fn operations(&self) -> u64 {
        self.operations
    }

    /// The bytes of the tensors that it reads and writes. A gather reads only some of them.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// In a profile, when the GPU began and ended it, not counting waits for the host.
    pub fn gpu_time(&self) -> Option<Range<Duration>> {
        self.time.clone()
    }
}

impl fmt::Display for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
