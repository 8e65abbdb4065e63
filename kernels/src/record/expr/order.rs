//! Chooses how the result of an expression lies in memory.

use smallvec::SmallVec;

use super::{Expr, Node, Term};
use crate::ir::Source;
use crate::record::Tensor;
use crate::types::{Layout, PerAxis};

impl Expr {
    /// The order of axes in which the largest operand lies in memory.
    ///
    /// A result laid out likewise is read and written in step, and stays channels-last if that is.
    pub(crate) fn memory_order(&self) -> PerAxis<usize> {
        let rank = self.shape().rank();
        let mut largest: Option<(usize, &Layout)> = None;
        let mut has_rival = false;
        let mut nodes = SmallVec::<[&Node; 8]>::from_elem(&self.0, 1);
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            next += 1;
            let operands = match &node.term {
                Term::Load(tensor) | Term::Gather { tensor, .. } => {
                    let stored = stored_elements(tensor);
                    if tensor.rank() != rank {
                        continue;
                    }
                    match largest {
                        Some((most, _)) if stored < most => {}
                        Some((most, layout)) if stored == most => {
                            has_rival |= layout.shape != *tensor.shape()
                        }
                        _ => (largest, has_rival) = (Some((stored, &tensor.layout)), false),
                    }
                    continue;
                }
                Term::Broadcast(inner) | Term::Require { value: inner, .. } => {
                    std::slice::from_ref(inner)
                }
                Term::Apply(_, operands) => operands,
                _ => continue,
            };
            for operand in operands {
                if !nodes.iter().any(|&seen| std::ptr::eq(seen, &*operand.0)) {
                    nodes.push(&operand.0);
                }
            }
        }
        // Neither side of an outer sum has a claim, and a Reshape of rows in order needs no copy.
        let largest = largest.filter(|_| !has_rival);
        largest.map_or_else(|| (0..rank).collect(), |(_, layout)| layout.memory_order())
    }
}

fn stored_elements(tensor: &Tensor) -> usize {
    if tensor.source == Source::Index {
        return 0;
    }
    let axes = tensor.shape().iter().zip(&tensor.layout.strides);
    axes.filter(|&(_, &stride)| stride != 0).map(|(size, _)| size).product()
}
