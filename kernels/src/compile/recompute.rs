//! Does without the result of a map that takes many bindings, by computing it wherever it is read.

use crate::host::Op;
use crate::ir::{Action, Leaf, Program, Register, Source, Work};
use crate::record::Context;
use crate::types::{Access, DataType};

/// Each read repeats a map's instructions, so a chain of maps could double at every link.
const MAX_INSTRUCTIONS: usize = 1 << 10;

impl Context {
    /// `program`, with its reads of oversized maps replaced by their instructions.
    pub(crate) fn recompute_oversized(&self, program: Program) -> Program {
        let maps = program.leaves.iter().filter_map(|leaf| self.oversized_map(leaf));
        let added: usize = maps.map(|(map, _)| expanded_length(map)).sum();
        if added == 0 || added > MAX_INSTRUCTIONS {
            return program;
        }
        let mut rewritten = Program::default();
        rewritten.result =
            rewritten.append(&program, |rewritten, leaf, shift| match self.oversized_map(leaf) {
                Some((map, elements)) if shift.is_none() && leaf.access.is_identity(elements) => {
                    rewritten.append(map, |into, leaf, shift| into.push_leaf(leaf.clone(), shift))
                }
                Some((map, _)) => {
                    let access = leaf.access.clone();
                    let place = Leaf { source: Source::Index, dtype: DataType::Int32, access };
                    let index = rewritten.push_leaf(place, shift);
                    rewritten.append(map, |into, leaf, shift| into.read_at(index, leaf, shift))
                }
                None => rewritten.push_leaf(leaf.clone(), shift),
            });
        rewritten
    }

    /// The map that fills the storage of `leaf` and its elements, if those lie in pages and either
    /// take more bindings than the map's operands, or cannot be bound beside them.
    fn oversized_map(&self, leaf: &Leaf) -> Option<(&Program, usize)> {
        let Source::Device(buffer) = leaf.source else { return None };
        let elements = self.buffers.get(buffer.index())?.elements;
        let pages = self.pages().of_buffer(buffer);
        if pages == 1 {
            return None;
        }
        let last_writer = self.steps.iter().rfind(|step| match &step.work {
            Work::Map { output, .. } => *output == buffer,
            Work::Invoke(invocation) => invocation.outputs().any(|(output, _)| output == buffer),
        })?;
        let Work::Map { program, .. } = &last_writer.work else { return None };
        let operands = self.pages().of_operands(program) + usize::from(program.has_checks());
        let is_storable = operands + pages <= self.capabilities.storage_buffers;
        (operands < pages || !is_storable).then_some((program, elements))
    }
}

/// At most how many instructions `map` takes once its leaves are read at a computed index.
fn expanded_length(map: &Program) -> usize {
    let axes: usize = map.leaves.iter().map(|leaf| leaf.access.axes.len()).sum();
    map.instructions.len() + 6 * axes
}

impl Program {
    /// Reads `leaf` as if the program's index were the value of `index`.
    fn read_at(&mut self, index: Register, leaf: &Leaf, mut shift: Option<Register>) -> Register {
        let mut rest = index;
        for run in leaf.access.axes.iter().rev() {
            let size = self.push_literal(DataType::Int32, run.size.into());
            let stride = self.push_literal(DataType::Int32, (run.stride as i64).into());
            let coordinate = self.push_arithmetic(Op::Rem, rest, size);
            let step = self.push_arithmetic(Op::Mul, coordinate, stride);
            shift = Some(shift.map_or(step, |shift| self.push_arithmetic(Op::Add, shift, step)));
            rest = self.push_arithmetic(Op::Div, rest, size);
        }
        let access = Access { offset: leaf.access.offset, axes: Default::default() };
        self.push_leaf(Leaf { access, ..leaf.clone() }, shift)
    }

    fn push_arithmetic(&mut self, op: Op, a: Register, b: Register) -> Register {
        self.push(DataType::Int32, Action::Apply(op, [a, b, a]))
    }
}
