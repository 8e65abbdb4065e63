//! What classical models share: their tables, their rows of features, and what becomes of scores.

use opweave_macros::Named;

use crate::host::{Element, HostData};
use crate::ops::math::reduce::extreme_position;
use crate::primitives::{self, Reduction};
use crate::record::prelude::*;
use crate::record::{Keyed, Keying, NodeAttributes, Value};

/// A constant that is uploaded once for a session.
pub(super) fn weight<T: Element>(shape: impl Into<Shape>, values: &[T]) -> Result<Tensor> {
    let bytes = bytes::Bytes::copy_from_slice(bytemuck::cast_slice(values));
    let data = HostData::from_bytes(T::DTYPE, values.len(), bytes)?;
    Tensor::on_host(shape.into(), data.into_weight())
}

pub(super) fn vector<T: Element>(values: &[T]) -> Result<Tensor> {
    weight([values.len()], values)
}

/// `x` as a matrix with a row for each sample. A vector is one sample.
pub(super) fn samples(x: &Tensor) -> Result<Tensor> {
    ensure!(matches!(x.rank(), 1 | 2), "expected [features] or [rows, features], found {x:?}");
    Ok(x.padded_rank(2 - x.rank(), 0))
}

/// What a model does to its scores last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum PostTransform {
    /// Nothing.
    #[default]
    None = 0,
    /// The softmax of each row.
    Softmax = 1,
    /// The sigmoid of each score.
    Logistic = 2,
    /// The softmax of those scores of a row that are not zero.
    SoftmaxZero = 3,
    /// The quantile of the normal distribution at each score.
    Probit = 4,
}

impl PostTransform {
    pub(super) fn of(attributes: NodeAttributes) -> Result<Self> {
        attributes.get("post_transform").map(Option::unwrap_or_default)
    }

    /// As in ONNX Runtime, a single column is changed by `Probit` alone.
    pub(super) fn apply(self, cx: &mut Context, scores: impl Into<Expr>) -> Result<Tensor> {
        let scores = cx.map(scores)?;
        let x = scores.expr();
        match self {
            Self::Probit => cx.map(probit(&x)),
            _ if scores.shape()[1] == 1 => Ok(scores),
            Self::None => Ok(scores),
            Self::Logistic => cx.map(x.sigmoid()),
            Self::Softmax => primitives::softmax(cx, &scores, &[false, true]),
            Self::SoftmaxZero => {
                let counted = cx.map(x.abs().le(1e-7).select(f32::NEG_INFINITY, &x))?;
                primitives::softmax(cx, &counted, &[false, true])
            }
        }
    }

    /// The two columns of a binary classifier that has only the score of its second class.
    pub(super) fn apply_to_pair(self, score: &Expr, kind: Score) -> Expr {
        let is_second = Expr::coordinate(&[1, 2], 1).eq(1);
        let (margins, shares) =
            (is_second.select(score, -score), is_second.select(score, 1.0 - score));
        match (self, kind) {
            (Self::Logistic, _) => margins.sigmoid(),
            (Self::Probit, _) => probit(&shares),
            (_, Score::Probability) => shares,
            (_, Score::Margin) => margins,
        }
    }
}

/// What the one score of a binary classifier is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Score {
    /// The other class has the rest of 1.
    Probability,
    /// The other class has its negative.
    Margin,
}

/// Winitzki's approximation, which ONNX Runtime and ONNX's reference both use.
fn probit(p: &Expr) -> Expr {
    const A: f64 = 0.147;
    let x = p * 2.0 - 1.0;
    let log = ((1.0 - &x) * (1.0 + &x)).ln();
    let (v, w) = (&log * 0.5 + 2.0 / (std::f64::consts::PI * A), &log / A);
    // Each form of the root avoids the cancellation that the other has.
    let root = (v.square() - &w).sqrt();
    let size = (v.gt(0.0).select(-&w / (&root + &v), &root - &v) * 2.0).sqrt();
    x.lt(0.0).select(-&size, &size)
}

/// The labels of a classifier, or the keys of a map.
pub(super) struct Classes(pub Tensor);

impl Classes {
    /// From `classlabels_strings`, or from the attribute `integers`.
    pub fn new(attributes: NodeAttributes, integers: &str) -> Result<Self> {
        let (strings, numbers) =
            (attributes.list("classlabels_strings")?, attributes.list::<i64>(integers)?);
        ensure!(
            strings.is_empty() != numbers.is_empty(),
            InvalidModel,
            "expected the classes in either classlabels_strings or {integers}"
        );
        if strings.is_empty() {
            return vector(numbers).map(Self);
        }
        Tensor::on_host([strings.len()].into(), HostData::from_strings(strings.to_vec())).map(Self)
    }

    pub fn count(&self) -> usize {
        self.0.shape()[0]
    }

    /// The labels at a column of positions.
    pub fn at(&self, cx: &mut Context, positions: impl Into<Expr>) -> Result<Value> {
        let positions = cx.map(positions.into().cast(DataType::Int32))?.pick(1, 0)?;
        Ok(match self.0.dtype() {
            DataType::String => Keyed::new(Keying::Labels, self.0.clone(), positions).into(),
            _ => cx.map(self.0.at(&[positions.expr()]))?.into(),
        })
    }

    /// For each row, the first class with the highest score.
    pub fn best(&self, cx: &mut Context, scores: impl Into<Expr>) -> Result<Value> {
        let scores = cx.map(scores)?;
        let positions = extreme_position(cx, &scores, 1, Reduction::Max, false)?;
        self.at(cx, positions)
    }
}
