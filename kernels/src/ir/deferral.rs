//! Fusion on the host: a large, cheap map is computed inside whatever reads it in order.
//!
//! Memory that is fresh from the system takes longer to touch than such a map takes to compute.

use std::ops::Range;

use super::{Action, Check, Evaluator, Formula, Instruction, Leaf, Source};
use crate::host::{HostData, Op, Part, Threads};
use crate::types::{DataType, Result};

/// A smaller result stays in the caches, and in memory that the allocator keeps.
const MIN_ELEMENTS: usize = 1 << 17;
/// Each reader repeats them.
const MAX_INSTRUCTIONS: usize = 12;
const MAX_FUSED: usize = 256;

impl Formula {
    /// Its first `len` values, which are numbers of whole bytes. All leaves are known.
    pub fn compute(&self, len: usize, checks: &[Check], threads: Threads) -> Result<HostData> {
        if len >= MIN_ELEMENTS && self.is_cheap() {
            let fill = |formula: &Self, indices, part: &mut Part| formula.fill(&[], indices, part);
            return HostData::defer(self.dtype(), len, threads, self.clone(), fill);
        }
        HostData::compute(self.dtype(), [len, 1], len, threads, |indices, part| {
            self.fill(checks, indices, part)
        })
    }

    /// Takes in the deferred maps that it reads whole and in order, and computes the others.
    pub fn absorb_deferred(&mut self, len: usize) {
        if !self.leaves.iter().any(|leaf| deferred(&leaf.source).is_some()) {
            return;
        }
        let mut whole = Self::default();
        whole.result = whole.append(self, |whole, leaf, shift| match deferred(&leaf.source) {
            Some((data, map))
                if shift.is_none()
                    && (data.dtype(), data.elements()) == (leaf.dtype, len)
                    && leaf.access.is_identity(len)
                    && whole.instructions.len() < MAX_FUSED =>
            {
                whole.append(map, |whole, leaf, shift| whole.push_leaf(leaf.clone(), shift))
            }
            // Or else one thread would do it later, while the others wait.
            Some((data, _)) => {
                let source = Source::Host(data.stored().into());
                whole.push_leaf(Leaf { source, ..leaf.clone() }, shift)
            }
            None => whole.push_leaf(leaf.clone(), shift),
        });
        *self = whole;
    }

    /// Such a formula cannot fail, either.
    fn is_cheap(&self) -> bool {
        let is_cheap = |step: &Instruction| match step.action {
            _ if step.dtype == DataType::String => false,
            Action::Apply(op, _) => matches!(op, Op::Cast | Op::Neg | Op::Add | Op::Sub | Op::Mul),
            Action::Load { .. } | Action::Literal(_) => true,
            Action::Gather { .. } | Action::Argument(_) => false,
        };
        self.dtype() == DataType::Float64
            && self.instructions.len() <= MAX_INSTRUCTIONS
            && self.instructions.iter().all(is_cheap)
    }

    fn fill(&self, checks: &[Check], indices: Range<usize>, part: &mut Part) -> Result<()> {
        Evaluator::new(self, checks, indices.len()).for_each(indices, |values| {
            part.push(values);
            Ok(())
        })
    }
}

fn deferred(source: &Source) -> Option<(&HostData, &Formula)> {
    let Source::Host(data) = source else { return None };
    Some((data, data.recipe()?))
}
