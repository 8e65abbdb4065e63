//! Turns an expression into a formula.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{Expr, Node, Term};
use crate::host::Op;
use crate::ir::{Action, Formula, Leaf, Register, Source};
use crate::record::Tensor;
use crate::types::{DataType, Layout, PerAxis, Result, Shape, ensure};

struct Flattener<'a> {
    formula: Formula,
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
        let length = self.formula.instructions.len();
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
            Term::Argument(position) => self.formula.push(dtype, Action::Argument(*position)),
            Term::Literal(value) => self.formula.push_literal(dtype, value.clone()),
            Term::Untyped(value) => self.formula.push_literal(dtype, value.cast(dtype)?),
            Term::Load(tensor) => match tensor.known_scalar() {
                Some(value) => self.formula.push_literal(dtype, value),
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
                self.formula.push(dtype, Action::Apply(*op, registers))
            }
            Term::Require { value, condition, failure } => {
                let (value, condition) = (self.visit(value)?, self.visit(condition)?);
                let number = (self.number_check)(failure);
                let number = self.formula.push_literal(DataType::Uint32, number.into());
                self.formula.push(dtype, Action::Apply(Op::Require, [value, condition, number]))
            }
        })
    }

    fn read(&mut self, tensor: &Tensor, layout: &Layout, shift: Option<Register>) -> Register {
        let access = layout.access_over(self.domain, self.order);
        let leaf = Leaf { source: tensor.source.clone(), dtype: tensor.dtype(), access };
        self.formula.push_leaf(leaf, shift)
    }
}

impl Expr {
    /// The formula whose index runs over the axes in `order`, outermost first.
    ///
    /// `number_check` gives the number by which a failure will be reported.
    pub(crate) fn flatten(
        &self,
        order: &[usize],
        number_check: &mut dyn FnMut(&str) -> u32,
    ) -> Result<Formula> {
        let (formula, seen) = Default::default();
        let mut flattener = Flattener { formula, seen, domain: self.shape(), order, number_check };
        flattener.formula.result = flattener.visit(self)?;
        Ok(flattener.formula)
    }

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
