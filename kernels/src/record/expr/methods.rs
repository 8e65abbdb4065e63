//! The operators and functions of [`Expr`].

use std::ops;

use crate::host::Op;
use crate::record::Expr;

macro_rules! unary_methods {
    ($($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Self {
            self.unary(Op::$op)
        }
    )*};
}

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, other: impl Into<Self>) -> Self {
            self.binary(Op::$op, other)
        }
    )*};
}

impl Expr {
    unary_methods! {
        /// The magnitude.
        abs => Abs,
        /// Rounds down.
        floor => Floor,
        /// Rounds up.
        ceil => Ceil,
        /// Rounds to the nearest integer, ties to even.
        round => Round,
        /// The square root.
        sqrt => Sqrt,
        /// `e` to this power.
        exp => Exp,
        /// `exp(x) - 1`, accurate near zero.
        exp_m1 => Expm1,
        /// The natural logarithm.
        ln => Log,
        /// `ln(1 + x)`, accurate near zero.
        ln_1p => Log1p,
        /// The sine.
        sin => Sin,
        /// The cosine.
        cos => Cos,
        /// The inverse sine.
        asin => Asin,
        /// The inverse cosine.
        acos => Acos,
        /// The inverse tangent.
        atan => Atan,
        /// The hyperbolic tangent.
        tanh => Tanh,
        /// The error function.
        erf => Erf,
        /// Whether the value is NaN.
        is_nan => IsNan,
    }

    binary_methods! {
        /// Raises to the power `other`, with the special cases of C's `pow`.
        pow => Pow,
        /// The smaller value, or NaN if either is.
        min => Min,
        /// The larger value, or NaN if either is.
        max => Max,
        /// `self == other`.
        eq => Equal,
        /// `self < other`.
        lt => Less,
        /// `self <= other`.
        le => LessEqual,
    }

    /// `1 - erf(x)`, which is cheaper in a shader, since it needs no care near zero.
    pub(crate) fn erfc(&self) -> Self {
        self.unary(Op::Erfc)
    }

    /// `self > other`.
    pub fn gt(&self, other: impl Into<Self>) -> Self {
        other.into().lt(self)
    }

    /// `self >= other`.
    pub fn ge(&self, other: impl Into<Self>) -> Self {
        other.into().le(self)
    }

    /// Limits the value to a range. Where `low` exceeds `high`, the result is `high`.
    pub fn clamp(&self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// The value times itself.
    pub fn square(&self) -> Self {
        self * self
    }

    /// `1 / (1 + exp(-x))`.
    pub fn sigmoid(&self) -> Self {
        1.0 / ((-self).exp() + 1.0)
    }
}

macro_rules! unary_operators {
    ($($trait:ident::$method:ident),*) => {$(
        impl ops::$trait for &Expr {
            type Output = Expr;

            fn $method(self) -> Expr {
                self.unary(Op::$trait)
            }
        }

        impl ops::$trait for Expr {
            type Output = Expr;

            fn $method(self) -> Expr {
                self.unary(Op::$trait)
            }
        }
    )*};
}

macro_rules! binary_operators {
    ($($trait:ident::$method:ident => $op:ident,)*) => {$(
        binary_operators!(@impl $trait, $method, $op, [T: Into<Expr>], Expr, T);
        binary_operators!(@impl $trait, $method, $op, [T: Into<Expr>], &Expr, T);
        binary_operators!(@impl $trait, $method, $op, [], f64, Expr);
        binary_operators!(@impl $trait, $method, $op, [], f64, &Expr);
    )*};
    (@impl $trait:ident, $method:ident, $op:ident, [$($generics:tt)*], $left:ty, $right:ty) => {
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = Expr;

            fn $method(self, other: $right) -> Expr {
                Expr::from(self).binary(Op::$op, other)
            }
        }
    };
}

unary_operators!(Neg::neg, Not::not);

binary_operators! {
    Add::add => Add,
    Sub::sub => Sub,
    Mul::mul => Mul,
    Div::div => Div,
    Rem::rem => Rem,
    BitAnd::bitand => And,
    BitOr::bitor => Or,
    BitXor::bitxor => Xor,
    Shl::shl => Shl,
    Shr::shr => Shr,
}
