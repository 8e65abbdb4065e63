//! The work that kernels record.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::types::{DataType, Result, Shape, ensure};
use super::{Program, Appending, Headroom, Constant, Field, Uniform, BufferId, Template};

/// What a buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// The type of its elements.
    pub dtype: DataType,
    /// Their number.
    pub elements: usize,
    /// The part of them that its tensor leaves spare.
    pub headroom: Option<Headroom>,
    /// What appending to its tensor may do.
    pub appending: Appending,
}

impl Buffer {
    pub(crate) fn dense(dtype: DataType, elements: usize) -> Self {
        Self { dtype, elements, headroom: None, appending: Appending::Plain }
    }

    /// For a dense tensor, if shaders can index it.
    pub(crate) fn of(shape: &Shape, dtype: DataType) -> Result<Self> {
        let elements = shape.elements();
        let fits = i32::try_from(elements).is_ok();
        ensure!(fits, OutOfMemory, "a {dtype} tensor of shape {shape} is too large for a GPU");
        Ok(Self::dense(dtype, elements))
    }
}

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

#[derive(Clone)]
pub(crate) struct Step {
    pub node: u32,
    pub work: Work,
}

impl Step {
    /// The buffers that it writes.
    pub fn outputs(&self) -> impl Iterator<Item = BufferId> {
        let (own, invocation) = match &self.work {
            Work::Map { output, .. } => (Some(*output), None),
            Work::Invoke(invocation) => (None, Some(invocation)),
        };
        let ported = invocation.into_iter().flat_map(Invocation::outputs);
        own.into_iter().chain(ported.map(|(buffer, _)| buffer))
    }

    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let (own, ports) = match &self.work {
            Work::Map { program, .. } => (Some(program), &[][..]),
            Work::Invoke(invocation) => (None, &invocation.ports[..]),
        };
        own.into_iter().chain(ports.iter().map(|port| &port.program))
    }
}

#[derive(Clone)]
pub(crate) enum Work {
    Map { program: Program, output: BufferId },
    Invoke(Invocation),
}

/// A template with everything that it is given.
#[derive(Clone)]
pub(crate) struct Invocation {
    pub template: &'static Template,
    pub constants: Vec<(&'static str, Constant)>,
    pub uniforms: Vec<(Field, Uniform)>,
    pub ports: Vec<Port>,
    pub workgroups: usize,
    pub operations: u64,
    pub prologue: Prologue,
}

/// A dispatch's part in a [merger](super::prologue) with its neighbour.
#[derive(Clone, Copy)]
pub(crate) enum Prologue {
    None,
    /// It normalizes one row, which it moves in quads.
    Offered,
    /// The port at this position reads one row in quads, and the template can normalize it.
    Accepted(usize),
}

impl Invocation {
    pub fn new(template: &'static Template) -> Self {
        let (constants, uniforms, ports) = Default::default();
        Self {
            template,
            constants,
            uniforms,
            ports,
            workgroups: 1,
            operations: 0,
            prologue: Prologue::None,
        }
    }

    pub fn outputs(&self) -> impl Iterator<Item = (BufferId, bool)> {
        self.ports.iter().filter_map(|port| match port.role {
            Role::Output { buffer, in_place } => Some((buffer, in_place)),
            _ => None,
        })
    }
}

/// A generated function that a template calls.
#[derive(Clone)]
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

#[derive(Clone)]
pub(crate) enum Role {
    Input {
        streamed: bool,
    },
    Output {
        buffer: BufferId,
        in_place: bool,
    },
    /// What an output would store, for a template that uses the value itself.
    Epilogue,
    Function {
        parameters: SmallVec<[DataType; 4]>,
    },
}
