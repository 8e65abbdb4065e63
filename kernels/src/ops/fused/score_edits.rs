//! What a spelled-out attention does to its scores between the first product and the softmax.

use crate::ops::tensor::shape::reshaped_sizes;
use crate::primitives::Scoring;
use crate::record::prelude::*;

/// With the queries, keys, values and result, these stay within the buffers of one shader.
const MAX_TENSORS: usize = 3;

/// One node on the way.
pub(super) enum Edit {
    Add(Tensor),
    Mul(Tensor),
    Div(Tensor),
    Tanh,
    /// A Cast from `float16` to `float32`.
    Widen,
    /// A Where that leaves the scores at which `condition` equals `keeps`.
    Where {
        condition: Tensor,
        keeps: bool,
        fill: Tensor,
    },
    Reshape {
        target: Vec<i64>,
        allowzero: bool,
    },
}

impl Edit {
    /// The edits of those `names`, which take their `operands` in turn.
    pub fn list(cx: &mut Context, names: &[String], operands: &[Tensor]) -> Result<Vec<Self>> {
        let mut operands = operands.iter().cloned();
        let mut next = || operands.next().ok_or_else(|| error!("too few operands for {names:?}"));
        let edit = |name: &String| {
            Ok(match name.as_str() {
                "Add" => Self::Add(next()?),
                "Mul" => Self::Mul(next()?),
                "Div" => Self::Div(next()?),
                "Tanh" => Self::Tanh,
                "Widen" => Self::Widen,
                "Keep" | "Fill" => {
                    Self::Where { condition: next()?, keeps: name == "Keep", fill: next()? }
                }
                "Reshape" | "ReshapeAllowingZero" => {
                    Self::Reshape { target: cx.value(&next()?)?, allowzero: name != "Reshape" }
                }
                _ => bail!("{name:?} is no edit of scores"),
            })
        };
        names.iter().map(edit).collect()
    }

    /// Does what the node does.
    pub fn apply(&self, cx: &mut Context, scores: Expr) -> Result<Expr> {
        Ok(match self {
            Self::Add(term) => scores + term,
            Self::Mul(factor) => scores * factor,
            Self::Div(divisor) => scores / divisor,
            Self::Tanh => scores.tanh(),
            Self::Widen => scores.cast(DataType::Float32),
            Self::Where { condition, keeps: true, fill } => condition.expr().select(scores, fill),
            Self::Where { condition, keeps: false, fill } => condition.expr().select(fill, scores),
            Self::Reshape { target, allowzero } => {
                let scores = cx.map(scores)?;
                cx.reshape(&scores, reshaped_sizes(scores.shape(), target, *allowzero)?)?.expr()
            }
        })
    }
}

/// Edits in the form that the attention shaders take.
pub(super) struct Folded {
    /// The shape of the scores after the edits.
    pub shape: Shape,
    /// The shape that the tensors among the edits broadcast to. It differs in leading axes only.
    pub working_shape: Shape,
    /// Multiplies the products or, if there is a factor `inside_tanh`, their tanh.
    factor: f64,
    inside_tanh: Option<f64>,
    kept: Option<Expr>,
    bias: Option<Expr>,
    tensors: usize,
}

impl Folded {
    /// The `edits` of products of `shape` times `factor`. `None` if the shaders cannot do them.
    pub fn new(cx: &mut Context, shape: Shape, factor: f64, edits: &[Edit]) -> Option<Self> {
        let mut folded = Self {
            working_shape: shape.clone(),
            shape,
            factor,
            inside_tanh: None,
            kept: None,
            bias: None,
            tensors: 0,
        };
        edits.iter().try_for_each(|edit| folded.take(cx, edit))?;
        let can_cap = folded.inside_tanh.is_none() || (folded.factor as f32).is_normal();
        (can_cap && folded.tensors <= MAX_TENSORS).then_some(folded)
    }

    pub fn scoring(self, zeroes_nan: bool) -> Scoring {
        let scale = self.factor * self.inside_tanh.unwrap_or(1.0);
        // Since tanh is odd, the sign of the factor may move inside it.
        let softcap = self.inside_tanh.map_or(0.0, |_| self.factor.abs() as f32);
        let Self { kept, bias, .. } = self;
        Scoring { softcap, kept, bias, zeroes_nan, ..Scoring::new(scale as f32) }
    }

    fn take(&mut self, cx: &mut Context, edit: &Edit) -> Option<()> {
        match edit {
            Edit::Add(term) => {
                let term = self.operand(cx, term)?.cast(DataType::Float32);
                self.bias = Some(self.bias.take().map_or(term.clone(), |bias| bias + term));
            }
            Edit::Mul(factor) => self.multiply(self.number(cx, factor)?),
            Edit::Div(divisor) => self.multiply(self.number(cx, divisor)?.recip()),
            Edit::Tanh if self.bias.is_some() || self.inside_tanh.is_some() => return None,
            Edit::Tanh => self.inside_tanh = Some(std::mem::replace(&mut self.factor, 1.0)),
            Edit::Widen => {}
            Edit::Where { condition, keeps, fill } => {
                let condition = self.operand(cx, condition)?;
                let fill = self.operand(cx, fill)?.cast(DataType::Float32);
                self.replace(if *keeps { condition } else { !condition }, fill);
            }
            Edit::Reshape { target, allowzero } => {
                let shape = reshaped_sizes(&self.shape, target, *allowzero).ok()?;
                self.shape =
                    shape.ends_with(&self.shape[self.shape.rank() - 2..]).then_some(shape)?;
            }
        }
        Some(())
    }

    fn multiply(&mut self, factor: f64) {
        self.factor *= factor;
        self.bias = self.bias.take().map(|bias| bias * factor);
    }

    /// Puts `fill` in place of each score but those that stay.
    fn replace(&mut self, stays: Expr, fill: Expr) {
        let bias = self.bias.take().unwrap_or_else(|| Expr::literal(0, DataType::Float32));
        self.bias = Some(stays.select(bias, fill));
        self.kept = Some(self.kept.take().map_or(stays.clone(), |kept| kept & stays));
    }

    /// The value of `x`, if that is one known number that adds no axes.
    fn number(&self, cx: &mut Context, x: &Tensor) -> Option<f64> {
        let is_single = x.shape().elements() == 1 && x.rank() <= self.shape.rank();
        Some(cx.known_scalar(x).filter(|_| is_single)?.to_f64())
    }

    /// `x` over the working shape, which becomes the present one where `x` needs that.
    fn operand(&mut self, cx: &mut Context, x: &Tensor) -> Option<Expr> {
        x.broadcast_to(&self.shape).ok()?;
        let mut x = x.clone();
        if self.shape != self.working_shape {
            x = cx.reshape(&x, without_leading_ones(x.shape())).ok()?;
            let pairs = self.shape.iter().rev().zip(self.working_shape.iter().rev());
            let shared_axes = pairs.take_while(|(now, before)| now == before).count();
            if x.rank() > shared_axes {
                let moves = |bias: &Expr| without_leading_ones(bias.shape()).len() <= shared_axes;
                let fits = |bias: &Expr| moves(bias) && bias.shape().rank() <= self.shape.rank();
                self.working_shape = self.bias.iter().all(fits).then(|| self.shape.clone())?;
            }
        }
        self.tensors += usize::from(cx.known_scalar(&x).is_none());
        Some(x.expr())
    }
}

fn without_leading_ones(shape: &[usize]) -> &[usize] {
    &shape[shape.iter().take_while(|&&size| size == 1).count()..]
}
