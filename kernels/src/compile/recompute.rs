//! Does without the result of a map that takes many bindings, by computing it wherever it is read.

use super::Target;
use super::rounding::{round_observed, skip_store};
use crate::host::Op;
use crate::ir::{Action, Formula, Leaf, Register, Source, Step, Work};
use crate::types::{Access, DataType};

/// Each read repeats a map's instructions, so a chain of maps could double at every link.
const MAX_INSTRUCTIONS: usize = 1 << 10;

/// The steps that have been recorded, among which a formula finds the maps that it reads.
pub(crate) struct Recomputer<'a> {
    pub target: Target<'a>,
    pub steps: &'a [Step],
}

impl Recomputer<'_> {
    /// `formula`, with its reads of oversized maps replaced by their instructions.
    pub fn expand(&self, formula: Formula) -> Formula {
        let maps = formula.leaves.iter().filter_map(|leaf| self.oversized_map(leaf));
        let added: usize = maps.map(|(map, _)| expanded_length(map)).sum();
        if added == 0 || added > MAX_INSTRUCTIONS {
            return formula;
        }
        let mut rewritten = Formula::default();
        rewritten.result = rewritten.append(&formula, |rewritten, leaf, shift| {
            let Some((map, elements)) = self.oversized_map(leaf) else {
                return rewritten.push_leaf(leaf.clone(), shift);
            };
            let value = if shift.is_none() && leaf.access.is_identity(elements) {
                rewritten.append(map, |into, leaf, shift| into.push_leaf(leaf.clone(), shift))
            } else {
                let access = leaf.access.clone();
                let place = Leaf { source: Source::Index, dtype: DataType::Int32, access };
                let index = rewritten.push_leaf(place, shift);
                rewritten.append(map, |into, leaf, shift| read_at(into, index, leaf, shift))
            };
            skip_store(rewritten, value)
        });
        round_observed(&mut rewritten);
        rewritten
    }

    /// The map that fills the storage of `leaf` and its elements, if those lie in pages and either
    /// take more bindings than the map's operands, or cannot be bound beside them.
    fn oversized_map(&self, leaf: &Leaf) -> Option<(&Formula, usize)> {
        let Source::Device(buffer) = leaf.source else { return None };
        let elements = self.target.buffers.get(buffer.index())?.elements;
        let pages = self.target.pages().of_buffer(buffer);
        if pages == 1 {
            return None;
        }
        let last_writer = self.steps.iter().rfind(|step| match &step.work {
            Work::Map { output, .. } => *output == buffer,
            Work::Invoke(invocation) => invocation.outputs().any(|(output, _)| output == buffer),
        })?;
        let Work::Map { formula, .. } = &last_writer.work else { return None };
        let operands = self.target.pages().of_operands(formula) + usize::from(formula.has_checks());
        let is_storable = operands + pages <= self.target.device.storage_buffers;
        let pays = operands < pages || !is_storable;
        (pays && formula.dtype() == leaf.dtype).then_some((formula, elements))
    }
}

/// At most how many instructions `map` takes once its leaves are read at a computed index.
fn expanded_length(map: &Formula) -> usize {
    let axes: usize = map.leaves.iter().map(|leaf| leaf.access.axes.len()).sum();
    map.instructions.len() + 6 * axes
}

/// Reads `leaf` as if the formula's index were the value of `index`.
fn read_at(
    formula: &mut Formula,
    index: Register,
    leaf: &Leaf,
    mut shift: Option<Register>,
) -> Register {
    let mut rest = index;
    for run in leaf.access.axes.iter().rev() {
        let size = formula.push_literal(DataType::Int32, run.size.into());
        let stride = formula.push_literal(DataType::Int32, (run.stride as i64).into());
        let coordinate = push_arithmetic(formula, Op::Rem, rest, size);
        let step = push_arithmetic(formula, Op::Mul, coordinate, stride);
        shift = Some(shift.map_or(step, |shift| push_arithmetic(formula, Op::Add, shift, step)));
        rest = push_arithmetic(formula, Op::Div, rest, size);
    }
    let access = Access { offset: leaf.access.offset, axes: Default::default() };
    formula.push_leaf(Leaf { access, ..leaf.clone() }, shift)
}

fn push_arithmetic(formula: &mut Formula, op: Op, a: Register, b: Register) -> Register {
    formula.push(DataType::Int32, Action::Apply(op, [a, b, a]))
}
