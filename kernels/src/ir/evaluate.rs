//! Runs a formula on the host.

use std::ops::Range;

use super::{Action, Check, Formula, Instruction, Register, Source};
use crate::host::lanes::{self, Lane};
use crate::host::{self, Op, Scalar};
use crate::types::{DataType, Result, bail};

/// Evaluates a formula whose leaves are all known, a block of elements at a time.
pub(crate) struct Evaluator<'a> {
    formula: &'a Formula,
    checks: &'a [Check],
    block: usize,
    /// A block of lanes for each instruction.
    registers: Vec<Lane>,
    /// The strings that lanes stand for.
    texts: Vec<Scalar>,
}

impl<'a> Evaluator<'a> {
    /// One for up to `len` elements.
    pub fn new(formula: &'a Formula, checks: &'a [Check], len: usize) -> Self {
        /// The blocks of a usual formula stay in the first cache.
        const BLOCK: usize = 512;
        const MAX_LANES: usize = 1 << 17;

        let count = formula.instructions.len();
        // A string may be long, and is charged for only when it is stored.
        let has_text = formula.instructions.iter().any(|step| step.dtype == DataType::String);
        let block = if has_text { 1 } else { len.min(MAX_LANES / count).clamp(1, BLOCK) };
        Self { formula, checks, block, registers: vec![0; count * block], texts: Vec::new() }
    }

    /// Gives `take` the numbers at `indices`, some at a time.
    pub fn for_each(
        &mut self,
        indices: Range<usize>,
        mut take: impl FnMut(&mut [Lane]) -> Result<()>,
    ) -> Result<()> {
        for first in indices.clone().step_by(self.block) {
            take(self.run(first, self.block.min(indices.end - first))?)?;
        }
        Ok(())
    }

    /// The value at `index`, which may be a string.
    pub fn at(&mut self, index: usize) -> Result<Scalar> {
        let lane = self.run(index, 1)?[0];
        Ok(unpack(lane, self.formula.dtype(), &self.texts))
    }

    fn run(&mut self, first: usize, count: usize) -> Result<&mut [Lane]> {
        let Self { formula, checks, block, registers, texts } = self;
        texts.clear();
        for (position, instruction) in formula.instructions.iter().enumerate() {
            let (earlier, own) = registers.split_at_mut(position * *block);
            let step = Step { formula, checks, earlier, block: *block, first, count };
            step.compute(instruction, &mut own[..count], texts)?;
        }
        Ok(&mut registers[usize::from(formula.result) * *block..][..count])
    }
}

/// What one instruction sees of a block.
struct Step<'a> {
    formula: &'a Formula,
    checks: &'a [Check],
    earlier: &'a [Lane],
    block: usize,
    /// The index of the block's first element.
    first: usize,
    count: usize,
}

impl Step<'_> {
    fn compute(&self, step: &Instruction, own: &mut [Lane], texts: &mut Vec<Scalar>) -> Result<()> {
        let (op, operands) = match step.action {
            Action::Load { leaf } => return self.read(leaf, &[], own, texts),
            Action::Gather { leaf, shift } => {
                return self.read(leaf, self.lanes(shift), own, texts);
            }
            Action::Literal(position) => {
                own.fill(pack(self.formula.literals[usize::from(position)].clone(), texts));
                return Ok(());
            }
            Action::Argument(_) => bail!("only a shader's function has arguments"),
            Action::Apply(op, operands) => (op, operands),
        };
        let [a, b, c] = operands.map(|register| self.lanes(register));
        let (from, to) = (self.formula.instructions[usize::from(operands[0])].dtype, step.dtype);
        own.copy_from_slice(a);
        match op {
            Op::Narrow | Op::Observe => {}
            Op::Select => {
                for (lane, (&chosen, &otherwise)) in own.iter_mut().zip(b.iter().zip(c)) {
                    *lane = if *lane != 0 { chosen } else { otherwise };
                }
            }
            Op::Require if b.contains(&0) => bail!("{}", self.checks[c[0] as usize].failure),
            Op::Require => {}
            _ if from == DataType::String || to == DataType::String => {
                let [a, b] = [a[0], b[0]].map(|lane| unpack(lane, from, texts));
                own[0] = pack(on_text(op, [a, b], from, to)?, texts);
            }
            Op::Cast => lanes::cast(own, from, to)?,
            Op::BitCast => {
                lanes::encode(own, from);
                lanes::decode(own, to);
            }
            _ => host::apply(op, from, own, b)?,
        }
        Ok(())
    }

    fn lanes(&self, register: Register) -> &[Lane] {
        &self.earlier[usize::from(register) * self.block..][..self.count]
    }

    fn read(
        &self,
        leaf: u16,
        shifts: &[Lane],
        own: &mut [Lane],
        texts: &mut Vec<Scalar>,
    ) -> Result<()> {
        let leaf = &self.formula.leaves[usize::from(leaf)];
        leaf.access.locate_from(self.first, own);
        own.iter_mut().zip(shifts).for_each(|(place, shift)| *place += shift);
        match &leaf.source {
            Source::Host(data) if data.dtype() == DataType::String => {
                own[0] = pack(data.get(own[0] as usize), texts);
            }
            Source::Host(data) => data.load(own),
            Source::Index => {}
            _ => bail!("an operand is not known while planning"),
        }
        Ok(())
    }
}

fn on_text(op: Op, [a, b]: [Scalar; 2], from: DataType, to: DataType) -> Result<Scalar> {
    match op {
        Op::Cast => a.cast_from(from, to),
        Op::Equal => Ok((a == b).into()),
        Op::Add => Ok(format!("{a}{b}").into()),
        _ => bail!("{op:?} takes no strings"),
    }
}

fn pack(value: Scalar, texts: &mut Vec<Scalar>) -> Lane {
    if !matches!(value, Scalar::Text(_)) {
        return lanes::pack(&value);
    }
    texts.push(value);
    texts.len() as Lane - 1
}

fn unpack(lane: Lane, dtype: DataType, texts: &[Scalar]) -> Scalar {
    match dtype {
        DataType::String => texts[lane as usize].clone(),
        _ => lanes::unpack(lane, dtype),
    }
}
