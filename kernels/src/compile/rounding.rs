//! Restores the roundings that fusion skips, where an operator would tell the difference.

use smallvec::{SmallVec, smallvec};

use crate::host::Op;
use crate::ir::{Action, Formula, Instruction, Register};

/// Notes that `value` stays in a register where a buffer would have rounded it.
pub(super) fn skip_store(formula: &mut Formula, value: Register) -> Register {
    let Instruction { dtype, action } = formula.instructions[usize::from(value)];
    let is_computed = matches!(action, Action::Apply(op, _) if op != Op::Cast && op != Op::Narrow);
    if dtype.is_narrow_float() && (is_computed || matches!(action, Action::Argument(_))) {
        formula.push(dtype, Action::Apply(Op::Narrow, [value; 3]))
    } else {
        value
    }
}

/// Turns each [`Op::Narrow`] that an [`Op::Observe`] depends on into a cast, which rounds.
pub(super) fn round_observed(formula: &mut Formula) {
    let mut is_observed: SmallVec<[bool; 128]> = smallvec![false; formula.instructions.len()];
    for (register, instruction) in formula.instructions.iter_mut().enumerate().rev() {
        let Action::Apply(op, operands) = &mut instruction.action else { continue };
        if is_observed[register] || *op == Op::Observe {
            operands.iter().for_each(|&operand| is_observed[usize::from(operand)] = true);
            if *op == Op::Narrow {
                *op = Op::Cast;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::DataType::Float16;

    #[test]
    fn only_what_precedes_an_observer_is_rounded() {
        let mut formula = Formula::identity(Float16);
        let mut value = formula.result;
        let stores = [Op::Add, Op::Mul, Op::Observe, Op::Sub].map(|op| {
            let result = formula.push(Float16, Action::Apply(op, [value; 3]));
            value = skip_store(&mut formula, result);
            value
        });
        round_observed(&mut formula);
        let is_rounded = stores.map(|store| {
            matches!(formula.instructions[usize::from(store)].action, Action::Apply(Op::Cast, _))
        });
        assert_eq!(is_rounded, [true, true, false, false]);
    }
}
