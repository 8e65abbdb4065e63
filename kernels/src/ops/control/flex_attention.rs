//! FlexAttention: attention whose scores and probabilities pass through subgraphs.

use super::body::tensors;
use crate::primitives::{matmul, softmax};
use crate::record::prelude::*;
use crate::record::{Carry, Flow, IntoOutputs, Outcome, Subgraph, Value};

#[kernel(domain = "ai.onnx.preview", since = 1, types = [floats], note = "stores all scores")]
fn flex_attention(
    cx: &mut Context,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    #[attr] score_mod: Option<Subgraph>,
    #[attr] prob_mod: Option<Subgraph>,
    #[attr] scale: Option<f32>,
    #[attr] softmax_precision: Option<DataType>,
) -> Result<Outcome> {
    let misfit = || format!("Q {q:?}, K {k:?} and V {v:?} do not fit together");
    let (&[batch, heads, queries, size], &[_, groups, keys, _]) = (&**q.shape(), &**k.shape())
    else {
        bail!("{}", misfit())
    };
    let fits = v.rank() == 4 && [&k, &v].iter().all(|x| x.shape()[..3] == [batch, groups, keys]);
    ensure!(fits && groups > 0 && heads % groups == 0, "{}", misfit());

    let precision = softmax_precision.unwrap_or(q.dtype().widened());
    let scale = scale.map_or((size as f64).sqrt().recip(), f64::from);
    let (wide_q, wide_k) = (cx.map(q.expr().widened())?, cx.map(k.expr().widened())?);
    let products = grouped_product(cx, &wide_q, &wide_k.move_axis(2, 3)?)?;
    let scores = cx.map((products.expr() * scale).cast(precision))?;
    let shape = [batch, heads, queries, keys].into();
    Stage { v, prob_mod, shape, has_scores: true }.modify(cx, score_mod, scores)
}

/// Multiplies each head of `a` by the head of `b` that its group shares.
fn grouped_product(cx: &mut Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let ([batch, heads, rows, depth], groups) =
        ([0, 1, 2, 3].map(|at| a.shape()[at]), b.shape()[1]);
    let grouped = cx.reshape(a, [batch, groups, heads / groups * rows, depth])?;
    let product = matmul(cx, &grouped, b)?;
    cx.reshape(&product, [batch, heads, rows, b.shape()[3]])
}

/// What follows a modifier.
#[derive(Clone)]
struct Stage {
    v: Tensor,
    prob_mod: Option<Subgraph>,
    /// That of the scores and of the probabilities.
    shape: Shape,
    /// Whether the softmax is still to come.
    has_scores: bool,
}

impl Stage {
    fn modify(self, cx: &mut Context, modifier: Option<Subgraph>, x: Tensor) -> Result<Outcome> {
        match modifier {
            Some(graph) => Ok(graph.call(vec![x.into()], self)),
            None => self.resume(cx, &[x.into()]),
        }
    }
}

impl Flow for Stage {
    fn resume(&self, cx: &mut Context, results: &[Value]) -> Result<Outcome> {
        let results = tensors(cx, results)?;
        let x = match &results[..] {
            [x] if *x.shape() == self.shape && x.dtype().is_float() => x,
            _ => bail!(
                "expected a modifier to give floats of shape {}, found {results:?}",
                self.shape
            ),
        };
        if self.has_scores {
            let probabilities = softmax(cx, x, &[false, false, false, true])?;
            return Self { has_scores: false, ..self.clone() }.modify(
                cx,
                self.prob_mod,
                probabilities,
            );
        }
        let v = cx.map(self.v.expr().widened())?;
        let probabilities = cx.map(x.expr().cast(v.dtype()))?;
        let y = grouped_product(cx, &probabilities, &v)?;
        Ok(cx.map(y.expr().cast(self.v.dtype()))?.into_outputs())
    }

    fn carried(&self, carry: &mut Carry) -> Box<dyn Flow> {
        Box::new(Self { v: carry(&self.v), ..self.clone() })
    }
}
