//! Typed element-wise expressions.

mod gather;
mod methods;
mod order;

use std::fmt;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::Tensor;
use crate::host::{Op, Scalar};
use crate::ir::Failure;
use crate::types::{DataType, Error, Layout, Result, Shape, ensure};

/// An element-wise computation on tensors, which [`Context::map`](crate::Context::map) runs.
///
/// Operands broadcast against each other and must have one type; a plain Rust number takes the
/// type of the other operand. Floats narrower than `float32` are computed in `float32`, integers
/// wrap, and an integer divided by zero is zero. A mistake is reported when the expression is used.
#[derive(Clone)]
pub struct Expr(pub(super) Rc<Node>);

pub(super) struct Node {
    dtype: DataType,
    shape: Shape,
    pub term: Term,
}

pub(super) enum Term {
    Load(Tensor),
    /// The element of `tensor`'s storage that lies `shift` past the place that `base` gives.
    Gather {
        tensor: Tensor,
        base: Box<Layout>,
        shift: Expr,
    },
    Literal(Scalar),
    /// A Rust number that has met no typed operand yet.
    Untyped(Scalar),
    /// A parameter of a function in a shader.
    Argument(u8),
    Broadcast(Expr),
    Apply(Op, SmallVec<[Expr; 3]>),
    Require {
        value: Expr,
        condition: Expr,
        failure: Failure,
    },
    Invalid(Error),
}

impl Expr {
    /// The type of the elements.
    pub fn dtype(&self) -> DataType {
        self.0.dtype
    }

    /// The shape that the operands broadcast to.
    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// Converts to `dtype` as ONNX's Cast does, without saturating.
    pub fn cast(&self, dtype: DataType) -> Self {
        Self::attempt(|| {
            self.check()?;
            Ok(match &self.0.term {
                Term::Literal(value) | Term::Untyped(value) => {
                    Self::new(dtype, self.shape().clone(), Term::Literal(value.cast(dtype)?))
                }
                _ if dtype == self.dtype() => self.clone(),
                _ => {
                    let computable = dtype.is_computable() && self.dtype().is_computable();
                    ensure!(computable, Unsupported, "cannot cast {} to {dtype}", self.dtype());
                    let term = Term::Apply(Op::Cast, smallvec![self.clone()]);
                    Self::new(dtype, self.shape().clone(), term)
                }
            })
        })
    }

    /// The same bits as elements of `dtype`, which must be as wide.
    pub(crate) fn bit_cast(&self, dtype: DataType) -> Self {
        Self::attempt(|| {
            self.check()?;
            let term = Term::Apply(Op::BitCast, smallvec![self.clone()]);
            Ok(Self::new(dtype, self.shape().clone(), term))
        })
    }

    /// Where this `bool` holds, `then`; elsewhere `otherwise`. Both are always computed.
    pub fn select(&self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::attempt(|| {
            self.check()?;
            ensure!(self.dtype() == DataType::Bool, "a condition is {}, not bool", self.dtype());
            let (then, otherwise) = Self::unify(then.into(), otherwise.into())?;
            let shape =
                self.shape().broadcast_with(then.shape())?.broadcast_with(otherwise.shape())?;
            let dtype = then.dtype();
            Ok(Self::new(
                dtype,
                shape,
                Term::Apply(Op::Select, smallvec![self.clone(), then, otherwise]),
            ))
        })
    }

    /// This value, but the run fails with the message `failure` unless `condition` always holds.
    pub fn require(&self, condition: Self, failure: impl Into<String>) -> Self {
        self.checked(condition, Failure::InvalidData(failure.into().into()))
    }

    fn checked(&self, condition: Self, failure: Failure) -> Self {
        Self::attempt(|| {
            let condition = condition.cast(DataType::Bool);
            self.check().and(condition.check())?;
            let shape = self.shape().broadcast_with(condition.shape())?;
            let term = Term::Require { value: self.clone(), condition, failure };
            Ok(Self::new(self.dtype(), shape, term))
        })
    }

    /// This value, but unless `condition` always holds, the run starts again without appending.
    pub(crate) fn assume(&self, condition: Self) -> Self {
        self.checked(condition, Failure::CannotAppend)
    }

    /// Repeats the expression to the shape that it and `shape` broadcast to.
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        Self::attempt(|| {
            self.check()?;
            let shape = self.shape().broadcast(shape)?;
            if shape == *self.shape() {
                return Ok(self.clone());
            }
            Ok(Self::new(self.dtype(), shape, Term::Broadcast(self.clone())))
        })
    }

    /// The same values as `float32`, if they are narrower floats.
    pub(crate) fn widened(&self) -> Self {
        self.cast(self.dtype().widened())
    }

    /// The same values as they are stored, if this only [widens](Self::widened) a tensor.
    pub(crate) fn unwidened(&self) -> &Self {
        let Term::Apply(Op::Cast, operands) = &self.0.term else { return self };
        let source = &operands[0];
        let is_stored = matches!(source.0.term, Term::Load(_));
        if is_stored && source.dtype().widened() == self.dtype() { source } else { self }
    }

    /// The values as floats of at least 32 bits, whatever their type.
    pub(crate) fn real(&self) -> Self {
        if self.dtype().is_float() { self.widened() } else { self.cast(DataType::Float32) }
    }

    /// Undoes [`widened`](Self::widened). Unlike a cast, it lets a fused reader keep the precision.
    pub(crate) fn narrowed(&self, dtype: DataType) -> Self {
        if dtype == self.dtype() || dtype.widened() != self.dtype() || self.check().is_err() {
            return self.cast(dtype);
        }
        Self::new(dtype, self.shape().clone(), Term::Apply(Op::Narrow, smallvec![self.clone()]))
    }

    /// The same values, for an operator whose result jumps, such as a comparison or a cast.
    ///
    /// Fusion lets narrow floats keep the range and precision of `float32`. Those that these values
    /// stem from are rounded as if each had been stored.
    pub(crate) fn observed(&self) -> Self {
        if self.dtype().is_narrow_float() { self.unary(Op::Observe) } else { self.clone() }
    }

    /// A constant of `dtype`, at the precision that the type is computed in.
    pub(crate) fn literal(value: impl Into<Scalar>, dtype: DataType) -> Self {
        Self::attempt(|| {
            let value = value.into().cast(dtype.widened())?;
            Ok(Self::new(dtype, Shape::default(), Term::Literal(value)))
        })
    }

    pub(crate) fn argument(position: u8, dtype: DataType) -> Self {
        Self::new(dtype, Shape::default(), Term::Argument(position))
    }

    /// The tensor that this expression merely reads.
    pub(crate) fn as_tensor(&self) -> Option<&Tensor> {
        match &self.0.term {
            Term::Load(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The first mistake made in building the expression.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.0.term {
            Term::Invalid(error) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn unary(&self, op: Op) -> Self {
        Self::attempt(|| {
            self.check()?;
            Self::apply(op, self.shape().clone(), smallvec![self.clone()])
        })
    }

    pub(crate) fn binary(&self, op: Op, other: impl Into<Self>) -> Self {
        Self::attempt(|| {
            let (left, right) = Self::unify(self.clone(), other.into())?;
            let shape = left.shape().broadcast_with(right.shape())?;
            Self::apply(op, shape, smallvec![left, right])
        })
    }

    fn apply(op: Op, shape: Shape, operands: SmallVec<[Self; 3]>) -> Result<Self> {
        let dtype = operands[0].dtype();
        ensure!(op.accepts(dtype), Unsupported, "{op:?} is not defined for {dtype}");
        Ok(Self::new(op.result(dtype), shape, Term::Apply(op, operands)))
    }

    /// Gives an untyped number the type of the other operand.
    fn unify(left: Self, right: Self) -> Result<(Self, Self)> {
        let (left, right) = match (&left.0.term, &right.0.term) {
            (_, Term::Untyped(value)) => {
                let right = Self::literal(value.clone(), left.dtype());
                (left, right)
            }
            (Term::Untyped(value), _) => (Self::literal(value.clone(), right.dtype()), right),
            _ => (left, right),
        };
        left.check().and(right.check())?;
        let (a, b) = (left.dtype(), right.dtype());
        ensure!(a == b, "the operands have different types, {a} and {b}");
        Ok((left, right))
    }

    fn new(dtype: DataType, shape: Shape, term: Term) -> Self {
        Self(Rc::new(Node { dtype, shape, term }))
    }

    fn attempt(build: impl FnOnce() -> Result<Self>) -> Self {
        let invalid = |error| Self::new(DataType::Float32, Shape::default(), Term::Invalid(error));
        build().unwrap_or_else(invalid)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr({}{})", self.dtype(), self.shape())
    }
}

impl Tensor {
    /// The elements, as the start of an expression.
    pub fn expr(&self) -> Expr {
        Expr::from(self)
    }
}

impl From<Tensor> for Expr {
    fn from(tensor: Tensor) -> Self {
        Self::new(tensor.dtype(), tensor.shape().clone(), Term::Load(tensor))
    }
}

impl From<&Tensor> for Expr {
    fn from(tensor: &Tensor) -> Self {
        tensor.clone().into()
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

macro_rules! untyped_numbers {
    ($($type:ty => $default:ident),*) => {$(
        impl From<$type> for Expr {
            fn from(value: $type) -> Self {
                Self::new(DataType::$default, Shape::default(), Term::Untyped(value.into()))
            }
        }
    )*};
}

untyped_numbers! {
    f32 => Float32, f64 => Float32, i32 => Int32, i64 => Int64, usize => Int32, bool => Bool
}
