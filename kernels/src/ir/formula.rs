//! Flattens an expression into a straight-line function of one linear index.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::host::{Op, Scalar};
use crate::record::{Expr, Tensor};
use crate::record::expr::{Node, Term};
use crate::types::{Access, Layout, PerAxis, DataType, Result, Shape, ensure};
use super::Source;

/// The result of the instruction at this position.
pub(crate) type Register = u16;

/// One value of a [`Program`]. It holds structure only, so that it can key a shader.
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

/// Storage that a program reads, and the place in it that each index leads to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Leaf {
    pub source: Source,
    pub dtype: DataType,
    pub access: Access,
}

/// An expression without shapes. Each leaf maps the index on its own, so two programs over the
/// same number of elements can be joined as they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub instructions: SmallVec<[Instruction; 6]>,
    pub leaves: SmallVec<[Leaf; 2]>,
    pub literals: Vec<Scalar>,
    pub result: Register,
}

impl Program {
    /// Flattens `expr`, whose axes the index runs over in `order`, outermost first.
    ///
    /// `number_check` gives the number by which a failure will be reported.
    pub fn new(
        expr: &Expr,
        order: &[usize],
        number_check: &mut dyn FnMut(&str) -> u32,
    ) -> Result<Self> {
        let (program, seen) = Default::default();
        let mut flattener = Flattener { program, seen, domain: expr.shape(), order, number_check };
        flattener.program.result = flattener.visit(expr)?;
        Ok(flattener.program)
    }

    /// The program that returns its argument.
    pub fn identity(dtype: DataType) -> Self {
        let mut program = Self::default();
        program.push(dtype, Action::Argument(0));
        program
    }

    pub fn dtype(&self) -> DataType {
        self.instructions[usize::from(self.result)].dtype
    }

    pub fn fits_gpu(&self) -> bool {
        self.instructions.iter().all(|instruction| instruction.dtype.fits_gpu_buffer())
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

struct Flattener<'a> {
    program: Program,
    seen: SmallVec<[(*const Node, Register); 8]>,
    domain: &'a Shape,
    order: &'a [usize],
    number_check: &'a mut dyn FnMut(&str) -> u32,
}

impl Flattener<'_> {
    /// Leaves room in a `Register` for the operands being visited, and for fusion.
    const MAX_INSTRUCTIONS: usize = 1 << 14;

    fn visit(&mut self, expr: &Expr) -> Result<Register> {
        let address = Rc::as_ptr(&expr.0);
        if let Some(&(_, register)) = self.seen.iter().find(|(seen, _)| *seen == address) {
            return Ok(register);
        }
        let length = self.program.instructions.len();
        ensure!(length < Self::MAX_INSTRUCTIONS, Unsupported, "an expression is too long");
        let register = self.emit(expr)?;
        self.seen.push((address, register));
        Ok(register)
    }

    fn emit(&mut self, expr: &Expr) -> Result<Register> {
        let dtype = expr.dtype();
        ensure!(dtype.is_computable(), Unsupported, "cannot compute with {dtype}");
        Ok(match &expr.0.term {
            Term::Invalid(error) => return Err(error.clone()),
            Term::Broadcast(inner) => self.visit(inner)?,
            Term::Argument(position) => self.program.push(dtype, Action::Argument(*position)),
            Term::Literal(value) => self.program.push_literal(dtype, value.clone()),
            Term::Untyped(value) => self.program.push_literal(dtype, value.cast(dtype)?),
            Term::Load(tensor) => match tensor.known_scalar() {
                Some(value) => self.program.push_literal(dtype, value),
                None => self.read(tensor, &tensor.layout, None),
            },
            Term::Gather { tensor, base, shift } => {
                let shift = self.visit(shift)?;
                self.read(tensor, base, Some(shift))
            }
            Term::Apply(op, operands) => {
                let mut registers = [self.visit(&operands[0])?; 3];
                for (register, operand) in registers.iter_mut().zip(operands).skip(1) {
                    *register = self.visit(operand)?;
                }
                self.program.push(dtype, Action::Apply(*op, registers))
            }
            Term::Require { value, condition, failure } => {
                let (value, condition) = (self.visit(value)?, self.visit(condition)?);
                let number = (self.number_check)(failure);
                let number = self.program.push_literal(DataType::Uint32, number.into());
                self.program.push(dtype, Action::Apply(Op::Require, [value, condition, number]))
            }
        })
    }

    fn read(&mut self, tensor: &Tensor, layout: &Layout, shift: Option<Register>) -> Register {
        let access = layout.access_over(self.domain, self.order);
        let leaf = Leaf { source: tensor.source.clone(), dtype: tensor.dtype(), access };
        self.program.push_leaf(leaf, shift)
    }
}

impl Expr {
    /// The order of axes in which the largest operand lies in memory.
    ///
    /// A result laid out likewise is read and written in step, and stays channels-last if that is.
    pub(crate) fn memory_order(&self) -> PerAxis<usize> {
        let rank = self.shape().rank();
        let mut largest: Option<(usize, &Layout)> = None;
        let mut nodes = SmallVec::<[&Node; 8]>::from_elem(&self.0, 1);
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            next += 1;
            let operands = match &node.term {
                Term::Load(tensor) | Term::Gather { tensor, .. } => {
                    let stored = stored_elements(tensor);
                    if tensor.rank() == rank && largest.is_none_or(|(most, _)| stored > most) {
                        largest = Some((stored, &tensor.layout));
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
