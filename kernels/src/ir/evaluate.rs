//! Runs a formula on the host.

use super::{Action, Check, Formula, Source};
use crate::host;
use crate::host::{Op, Scalar};
use crate::types::{Result, bail};

/// Evaluates a formula whose leaves are all known, one element at a time.
pub(crate) struct Evaluator<'a> {
    formula: &'a Formula,
    checks: &'a [Check],
    registers: Vec<Scalar>,
}

impl<'a> Evaluator<'a> {
    pub fn new(formula: &'a Formula, checks: &'a [Check]) -> Self {
        Self { formula, checks, registers: Vec::with_capacity(formula.instructions.len()) }
    }

    pub fn at(&mut self, index: usize) -> Result<&Scalar> {
        self.registers.clear();
        for instruction in &self.formula.instructions {
            let register = |position: u16| &self.registers[usize::from(position)];
            let value = match instruction.action {
                Action::Load { leaf } => self.read(leaf, index, 0)?,
                Action::Gather { leaf, shift } => {
                    self.read(leaf, index, register(shift).to_i64())?
                }
                Action::Literal(position) => self.formula.literals[usize::from(position)].clone(),
                Action::Argument(_) => bail!("only a shader's function has arguments"),
                Action::Apply(Op::Require, [value, condition, number]) => {
                    if !register(condition).to_bool() {
                        bail!("{}", self.checks[register(number).to_i64() as usize].failure);
                    }
                    register(value).clone()
                }
                Action::Apply(Op::Cast, [value, ..]) => {
                    let from = self.formula.instructions[usize::from(value)].dtype;
                    register(value).cast_from(from, instruction.dtype)?
                }
                Action::Apply(Op::BitCast, [value, ..]) => {
                    let from = self.formula.instructions[usize::from(value)].dtype;
                    Scalar::from_bits(register(value).to_bits(from), instruction.dtype)
                }
                Action::Apply(op, operands) => {
                    host::apply(op, instruction.dtype, operands.map(register))?
                }
            };
            self.registers.push(value);
        }
        Ok(&self.registers[usize::from(self.formula.result)])
    }

    fn read(&self, leaf: u16, index: usize, shift: i64) -> Result<Scalar> {
        let leaf = &self.formula.leaves[usize::from(leaf)];
        let place = leaf.access.locate(index) as i64 + shift;
        Ok(match &leaf.source {
            Source::Host(data) => data.get(place as usize),
            Source::Index => Scalar::Signed(place),
            _ => bail!("an operand is not known while planning"),
        })
    }
}
