//! Classification losses.

use opweave_macros::Named;

use crate::primitives::{Reduction, log_softmax, reduce};
use crate::record::prelude::*;
use crate::types::mark_axes;

/// What becomes of the losses of the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "lowercase")]
pub(crate) enum LossReduction {
    /// They stay apart.
    None = 0,
    /// Their sum.
    Sum = 1,
    /// Their sum, divided by that of their weights.
    Mean = 2,
}

#[kernel(domain = "ai.onnx", since = 12, types = [floats])]
fn negative_log_likelihood_loss(
    cx: &mut Context,
    input: Tensor,
    target: Tensor,
    weight: Option<Tensor>,
    #[attr] ignore_index: Option<i64>,
    #[attr(default = LossReduction::Mean)] reduction: LossReduction,
) -> Result<Tensor> {
    let fits = input.rank() >= 2
        && target.dtype().is_integer()
        && *target.shape() == Shape::join([&input.shape()[..1], &input.shape()[2..]]);
    ensure!(fits, "the targets {target:?} do not fit {input:?}");
    let (classes, dtype) = (input.shape()[1], input.dtype().widened());

    let label = target.expr().cast(DataType::Int64);
    let is_ignored = ignore_index.map_or(false.into(), |ignored| label.eq(ignored));
    let class = is_ignored.select(0, label).checked_index(classes);
    let weight = match weight {
        Some(weight) => {
            ensure!(weight.shape()[..] == [classes], "{weight:?} cannot weigh {classes} classes");
            weight.at(std::slice::from_ref(&class)).cast(dtype)
        }
        None => Expr::literal(1, dtype),
    };
    let mut coordinates = Expr::coordinates(target.shape());
    coordinates.insert(1, class);
    let losses = is_ignored.select(0, -input.at(&coordinates).widened() * &weight);

    let mut total = |terms: Expr| {
        let sum = reduce(
            cx,
            terms.broadcast(target.shape()),
            &vec![true; target.rank()],
            Reduction::Sum,
        )?;
        cx.reshape(&sum, []).map(Expr::from)
    };
    let loss = match reduction {
        LossReduction::None => losses,
        LossReduction::Sum => total(losses)?,
        LossReduction::Mean => total(losses)? / total(is_ignored.select(0, weight))?,
    };
    cx.map(loss.cast(input.dtype()))
}

#[kernel(domain = "ai.onnx", since = 12, types = [floats])]
fn softmax_cross_entropy_loss(
    cx: &mut Context,
    scores: Tensor,
    labels: Tensor,
    weights: Option<Tensor>,
    #[attr] ignore_index: Option<i64>,
    #[attr(default = LossReduction::Mean)] reduction: LossReduction,
) -> Result<(Tensor, Tensor)> {
    let wide = cx.map(scores.expr().widened())?;
    let logarithms = log_softmax(cx, &wide, &mark_axes(&[1], scores.rank())?)?;
    let log_prob = cx.map(logarithms.expr().cast(scores.dtype()))?;
    let loss =
        negative_log_likelihood_loss(cx, logarithms, labels, weights, ignore_index, reduction)?;
    Ok((cx.map(loss.expr().cast(scores.dtype()))?, log_prob))
}
