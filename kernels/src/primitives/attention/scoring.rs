//! What lies between the products of attention and its softmax.

use crate::primitives::{concat, softmax};
use crate::record::prelude::*;
use crate::types::PerAxis;

/// How products become scores. Its expressions broadcast to `[..., queries, keys]`.
#[derive(Clone)]
pub(crate) struct Scoring {
    pub scale: f32,
    /// If positive, scores are squashed to this magnitude before the bias is added.
    pub softcap: f32,
    /// Where this is false, a score is its bias alone, whatever the product. It needs a bias.
    pub kept: Option<Expr>,
    /// In the type that the operands widen to.
    pub bias: Option<Expr>,
    /// The first key that each query sees, and the end of those, as `int32`. Neither may be less
    /// for a later query. Shaders skip the keys that no query of their tile sees.
    pub first: Option<Expr>,
    pub end: Option<Expr>,
    /// The score of a further key that has no value. It broadcasts to `[..., 1, 1]`.
    pub sink: Option<Tensor>,
    /// Whether weights that are NaN become 0, as PyTorch has it for queries that see no key.
    /// A NaN among the values still reaches the result.
    pub zeroes_nan: bool,
}

impl Scoring {
    pub fn new(scale: f32) -> Self {
        Self {
            scale,
            softcap: 0.0,
            kept: None,
            bias: None,
            first: None,
            end: None,
            sink: None,
            zeroes_nan: false,
        }
    }

    pub fn cap(&self, scores: Expr) -> Expr {
        if self.softcap > 0.0 { (scores / self.softcap).tanh() * self.softcap } else { scores }
    }

    /// The bias in `dtype`, with `-inf` for those of the `keys` that are out of reach.
    pub fn whole_bias(&self, keys: usize, dtype: DataType) -> Option<Expr> {
        let key = Expr::coordinate(&[keys], 0);
        let bounds =
            [self.first.as_ref().map(|it| key.ge(it)), self.end.as_ref().map(|it| key.lt(it))];
        let visible = bounds.into_iter().flatten();
        visible.fold(self.bias.clone(), |bias, visible| Some(hide(bias, visible, dtype)))
    }

    /// The softmax of complete `scores` over the keys, and over the sink.
    pub fn weights(&self, cx: &mut Context, scores: &Tensor) -> Result<Tensor> {
        let last = scores.rank() - 1;
        let marked: PerAxis<bool> = (0..=last).map(|axis| axis == last).collect();
        let Some(sink) = &self.sink else { return softmax(cx, scores, &marked) };
        let sink = cx.map(sink.expr().cast(scores.dtype()))?;
        let parts = [scores.clone(), sink.broadcast_to(&scores.shape().with(last, 1))?];
        let all = concat(cx, &parts, -1)?;
        softmax(cx, &all, &marked)?.narrow(last, 0, scores.shape()[last])
    }
}

/// `bias`, or zeros of `dtype`, with `-inf` for the keys that are not `visible`.
pub(super) fn hide(bias: Option<Expr>, visible: Expr, dtype: DataType) -> Expr {
    visible.select(bias.unwrap_or_else(|| Expr::literal(0, dtype)), f32::NEG_INFINITY)
}
