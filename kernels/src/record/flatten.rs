//! Turns an expression into a formula.

use std::rc::Rc;

use smallvec::SmallVec;

use super::expr::{Expr, Node, Term};
use super::{Context, Tensor};
use crate::compile::Recomputer;
use crate::host::Op;
use crate::ir::{Action, Check, Formula, Leaf, Register};
use crate::types::{DataType, Layout, Result, Shape, ensure};

impl Context {
    /// The formula of `expr`, whose index runs over the axes in `order`, outermost first.
    pub(crate) fn flatten(&mut self, expr: &Expr, order: &[usize]) -> Result<Formula> {
        let (formula, seen) = Default::default();
        let mut flattener = Flattener { cx: self, formula, seen, domain: expr.shape(), order };
        let result = flattener.visit(expr)?;
        let formula = Formula { result, ..flattener.formula };
        Ok(Recomputer { target: self.target(), steps: &self.steps }.expand(formula))
    }
}

struct Flattener<'a> {
    cx: &'a mut Context,
    formula: Formula,
    seen: SmallVec<[(*const Node, Register); 8]>,
    domain: &'a Shape,
    order: &'a [usize],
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
            Term::Load(tensor) => match self.cx.known_scalar(tensor) {
                Some(value) => self.formula.push_literal(dtype, value),
                None => self.read(tensor, &tensor.layout, None)?,
            },
            Term::Gather { tensor, base, shift } => {
                let shift = self.visit(shift)?;
                self.read(tensor, base, Some(shift))?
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
                let check = Check { node: self.cx.node, failure: failure.clone() };
                let number = self.cx.checks.push(check) as u32;
                let number = self.formula.push_literal(DataType::Uint32, number.into());
                self.formula.push(dtype, Action::Apply(Op::Require, [value, condition, number]))
            }
        })
    }

    fn read(
        &mut self,
        tensor: &Tensor,
        layout: &Layout,
        shift: Option<Register>,
    ) -> Result<Register> {
        self.cx.ensure_own(tensor)?;
        let access = layout.access_over(self.domain, self.order);
        let leaf = Leaf { source: tensor.source.clone(), dtype: tensor.dtype(), access };
        Ok(self.formula.push_leaf(leaf, shift))
    }
}
