//! The work that kernels record.

use smallvec::SmallVec;

use super::{BufferId, Constant, Field, Formula, Source, Template, Uniform};
use crate::types::{DataType, Decision};

/// A map or a dispatch that a kernel has recorded.
#[derive(Clone)]
pub struct Step {
    pub(crate) node: u32,
    pub(crate) work: Work,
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

    /// What it reads, once for each operand.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.formulas().flat_map(|formula| &formula.leaves).map(|leaf| &leaf.source)
    }

    pub(crate) fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let (own, ports) = match &self.work {
            Work::Map { formula, .. } => (Some(formula), &[][..]),
            Work::Invoke(invocation) => (None, &invocation.ports[..]),
        };
        own.into_iter().chain(ports.iter().map(|port| &port.formula))
    }
}

#[derive(Clone)]
pub(crate) enum Work {
    Map { formula: Formula, output: BufferId },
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
    pub decision: Option<Decision>,
    pub prologue: Prologue,
    /// If it runs several times in a row, the uniform that counts them. The next one is their number.
    pub counter: Option<usize>,
    /// If each row of its output is a row of every input in turn, their widths.
    pub joined_widths: Vec<usize>,
    pub forwarding: Option<Forwarding>,
}

/// What is written through one port also goes to windows of other buffers: see `compile::forward`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Forwarding {
    pub port: usize,
    /// The ports from this one on bind those buffers.
    pub first_target: usize,
}

/// A dispatch's part in a merger with its neighbour: see `compile::prologue`.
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
            decision: None,
            prologue: Prologue::None,
            counter: None,
            joined_widths: Vec::new(),
            forwarding: None,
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
    pub formula: Formula,
    pub elements: usize,
    pub transfer: Transfer,
}

/// How a template moves the elements of a port. A buffer serves the greatest of those that use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Transfer {
    Single,
    /// Four at once, from an index that is a multiple of that.
    Quads,
    /// In quads, or the bits of eight `float16` at once.
    Octets,
    /// One at a time, by atomic functions.
    Atomic,
}

impl Transfer {
    pub fn has_quads(self) -> bool {
        matches!(self, Self::Quads | Self::Octets)
    }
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
