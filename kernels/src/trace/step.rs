//! The work that kernels record.

use smallvec::SmallVec;

use crate::expr::Program;
use crate::shader::{Constant, Field, Uniform};
use crate::source::BufferId;
use crate::{DataType, Template};

/// What a buffer holds.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// The type of its elements.
    pub dtype: DataType,
    /// Their number.
    pub elements: usize,
}

/// A condition on data that a shader tests.
#[derive(Clone, Debug)]
pub struct Check {
    /// The node that asked for it.
    pub node: u32,
    /// What to report when it does not hold.
    pub failure: String,
}

pub(crate) struct Step {
    pub node: u32,
    pub work: Work,
}

pub(crate) enum Work {
    Map { program: Program, output: BufferId },
    Invoke(Invocation),
}

/// A template with everything that it is given.
pub(crate) struct Invocation {
    pub template: &'static Template,
    pub constants: Vec<(&'static str, Constant)>,
    pub uniforms: Vec<(Field, Uniform)>,
    pub ports: Vec<Port>,
    pub workgroups: usize,
    pub operations: u64,
}

impl Invocation {
    pub fn new(template: &'static Template) -> Self {
        let (constants, uniforms, ports) = Default::default();
        Self { template, constants, uniforms, ports, workgroups: 1, operations: 0 }
    }

    pub fn outputs(&self) -> impl Iterator<Item = (BufferId, bool)> {
        self.ports.iter().filter_map(|port| match port.role {
            Role::Output { buffer, in_place } => Some((buffer, in_place)),
            _ => None,
        })
    }
}

/// A generated function that a template calls.
pub(crate) struct Port {
    pub name: &'static str,
    pub role: Role,
    /// An input's value, or what an output does to its argument before storing it.
    pub program: Program,
    pub elements: usize,
    pub quads: bool,
    /// Whether the template applies atomic functions to this output's buffer.
    pub atomic: bool,
    pub octets: bool,
}

pub(crate) enum Role {
    Input { streamed: bool },
    Output { buffer: BufferId, in_place: bool },
    Function { parameters: SmallVec<[DataType; 4]> },
}
