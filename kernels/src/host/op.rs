//! The operations that expressions are made of.

use crate::types::{DataType, Kind};

/// An element-wise operation. `host::apply` defines each, and `compile::wgsl::print` spells it in WGSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Neg,
    Abs,
    Not,
    Floor,
    Ceil,
    Round,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Asin,
    Acos,
    Atan,
    Tanh,
    Erf,
    Erfc,
    IsNan,
    Cast,
    /// Gives a value a narrow float type, to which it is rounded only if it is stored or observed.
    Narrow,
    /// Passes a narrow float on, and asks that fusion skip no rounding on the way to it.
    Observe,
    /// Reads the operand's bits as another type of the same width.
    BitCast,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Pow,
    /// The whole square root of the 128-bit number whose high and low halves are the operands.
    LongRoot,
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Equal,
    Less,
    LessEqual,
    Select,
    /// Passes the first operand on. Unless the second holds, the check that the third numbers fails.
    Require,
}

impl Op {
    pub fn arity(self) -> usize {
        use Op::*;
        match self {
            Select | Require => 3,
            Add | Sub | Mul | Div | Rem | Pow | LongRoot | Min | Max => 2,
            And | Or | Xor | Shl | Shr | Equal | Less | LessEqual => 2,
            _ => 1,
        }
    }

    pub fn accepts(self, dtype: DataType) -> bool {
        use Op::*;
        let kind = dtype.kind();
        let is_number = dtype.is_float() || dtype.is_integer();
        match self {
            Cast | Select | Require | Equal => dtype.is_computable(),
            Add => is_number || kind == Kind::Text,
            Neg | Abs | Sub | Mul | Div | Rem | Pow | Less | LessEqual => is_number,
            Min | Max => is_number || kind == Kind::Bool,
            Not | And | Or | Xor => dtype.is_integer() || kind == Kind::Bool,
            Shl | Shr => dtype.is_integer(),
            LongRoot => dtype == DataType::Uint64,
            _ => dtype.is_float(),
        }
    }

    pub fn result(self, operand: DataType) -> DataType {
        match self {
            Self::IsNan | Self::Equal | Self::Less | Self::LessEqual => DataType::Bool,
            _ => operand,
        }
    }
}
