//! What lies between the products of attention and its softmax.

use crate::record::prelude::*;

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
}

/// `bias`, or zeros of `dtype`, with `-inf` for the keys that are not `visible`.
pub(super) fn hide(bias: Option<Expr>, visible: Expr, dtype: DataType) -> Expr {
    visible.select(bias.unwrap_or_else(|| Expr::literal(0, dtype)), f32::NEG_INFINITY)
}
