//! An element-wise computation as a straight-line function of one linear index.

use smallvec::SmallVec;

use super::Source;
use crate::host::{Op, Scalar};
use crate::types::{Access, DataType};

/// The result of the instruction at this position.
pub(crate) type Register = u16;

/// One value of a [`Formula`]. It holds structure only, so that it can key a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub dtype: DataType,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    Load {
        leaf: u16,
    },
    Gather {
        leaf: u16,
        shift: Register,
    },
    Literal(u16),
    Argument(u8),
    /// Operands past the operation's arity repeat the first.
    Apply(Op, [Register; 3]),
}

/// Storage that a formula reads, and the place in it that each index leads to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Leaf {
    pub source: Source,
    pub dtype: DataType,
    pub access: Access,
}

/// An expression without shapes. Each leaf maps the index on its own, so two formulas over the
/// same number of elements can be joined as they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formula {
    pub instructions: SmallVec<[Instruction; 6]>,
    pub leaves: SmallVec<[Leaf; 2]>,
    pub literals: Vec<Scalar>,
    pub result: Register,
}

impl Formula {
    /// The formula that returns its argument.
    pub fn identity(dtype: DataType) -> Self {
        let mut formula = Self::default();
        formula.push(dtype, Action::Argument(0));
        formula
    }

    pub fn dtype(&self) -> DataType {
        self.instructions[usize::from(self.result)].dtype
    }

    /// The type of each of its values.
    pub fn dtypes(&self) -> impl Iterator<Item = DataType> {
        self.instructions.iter().map(|instruction| instruction.dtype)
    }

    pub fn is_known(&self) -> bool {
        self.leaves.iter().all(|leaf| matches!(leaf.source, Source::Host(_) | Source::Index))
    }

    pub fn has_checks(&self) -> bool {
        self.instructions.iter().any(|step| matches!(step.action, Action::Apply(Op::Require, _)))
    }

    pub fn push(&mut self, dtype: DataType, action: Action) -> Register {
        self.instructions.push(Instruction { dtype, action });
        (self.instructions.len() - 1) as Register
    }

    pub fn push_literal(&mut self, dtype: DataType, value: Scalar) -> Register {
        self.literals.push(value);
        self.push(dtype, Action::Literal(self.literals.len() as u16 - 1))
    }

    /// Adds the instructions of `part`, whose leaves and their shifts `read` turns into values.
    pub fn append(
        &mut self,
        part: &Self,
        mut read: impl FnMut(&mut Self, &Leaf, Option<Register>) -> Register,
    ) -> Register {
        let mut registers = SmallVec::<[Register; 32]>::new();
        for instruction in &part.instructions {
            let moved = |register: Register| registers[usize::from(register)];
            let leaf_at = |leaf: u16| &part.leaves[usize::from(leaf)];
            let dtype = instruction.dtype;
            let register = match instruction.action {
                Action::Load { leaf } => read(self, leaf_at(leaf), None),
                Action::Gather { leaf, shift } => read(self, leaf_at(leaf), Some(moved(shift))),
                Action::Literal(position) => {
                    self.push_literal(dtype, part.literals[usize::from(position)].clone())
                }
                Action::Argument(_) => self.push(dtype, instruction.action),
                Action::Apply(op, operands) => {
                    self.push(dtype, Action::Apply(op, operands.map(moved)))
                }
            };
            registers.push(register);
        }
        registers[usize::from(part.result)]
    }

    /// Reads `leaf`, `shift` elements past its own place.
    pub fn push_leaf(&mut self, leaf: Leaf, shift: Option<Register>) -> Register {
        let (dtype, position) = (leaf.dtype, self.leaves.len() as u16);
        self.leaves.push(leaf);
        match shift {
            Some(shift) => self.push(dtype, Action::Gather { leaf: position, shift }),
            None => self.push(dtype, Action::Load { leaf: position }),
        }
    }
}
