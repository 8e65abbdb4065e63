//! What fusion makes of steps.

use smallvec::SmallVec;

use crate::ir::{BufferId, Field, Formula, Invocation, Port, Role, Template, Transfer, builtin};

/// A dispatch, and the steps and the nodes whose work it does, in order.
pub(crate) struct Fused {
    pub invocation: Invocation,
    pub steps: SmallVec<[usize; 8]>,
    pub nodes: SmallVec<[u32; 8]>,
    /// Of all the copies that it does a part of, how many parts they have.
    pub copied_parts: usize,
}

pub(super) static MAP: Template = builtin!("tensor", "map");

/// The dispatch of a map that is part of no other.
pub(super) fn map_invocation(formula: Formula, buffer: BufferId, elements: usize) -> Invocation {
    const THREADS: usize = 256;

    let threads = elements.div_ceil(4);
    let port =
        |name, role, formula| Port { name, role, formula, elements, transfer: Transfer::Quads };
    let store = Formula::identity(formula.dtype());
    Invocation {
        uniforms: vec![(Field("threads", None), threads.into())],
        ports: vec![
            port("x", Role::Input { streamed: true }, formula),
            port("y", Role::Output { buffer, in_place: false }, store),
        ],
        workgroups: threads.div_ceil(THREADS),
        ..Invocation::new(&MAP)
    }
}
