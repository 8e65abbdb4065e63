//! Linear models.

use super::scores::{Classes, PostTransform, Score, samples, vector, weight};
use crate::record::prelude::*;
use crate::record::{NodeAttributes, Prepare, Prepared, Value};

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers])]
fn linear_regressor(
    cx: &mut Context,
    x: Tensor,
    #[attr] model: Prepared<Regressor>,
) -> Result<Tensor> {
    let scores = model.linear.scores(cx, &x)?;
    model.transform.apply(cx, scores)
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers])]
fn linear_classifier(
    cx: &mut Context,
    x: Tensor,
    #[attr] model: Prepared<Classifier>,
) -> Result<(Value, Tensor)> {
    let scores = model.linear.scores(cx, &x)?;
    if scores.shape()[1] == model.classes.count() {
        return Ok((model.classes.best(cx, &scores)?, model.transform.apply(cx, scores)?));
    }
    let pair = model.transform.apply_to_pair(&scores.expr(), Score::Probability);
    Ok((model.classes.at(cx, scores.expr().gt(0))?, cx.map(pair)?))
}

/// A weighted sum of the features for each score.
pub(super) struct Linear {
    /// `[scores, features]`
    coefficients: Tensor,
    intercepts: Tensor,
}

impl Linear {
    /// `intercepts` has one for each score, one for all, or none.
    pub fn new(coefficients: &[f32], intercepts: &[f32], scores: usize) -> Result<Self> {
        let (count, given) = (coefficients.len(), intercepts.len());
        let fits = count > 0 && count.is_multiple_of(scores);
        ensure!(fits, InvalidModel, "{count} coefficients do not make {scores} scores");
        ensure!(
            given <= 1 || given == scores,
            InvalidModel,
            "{scores} scores have {given} intercepts"
        );
        Ok(Self {
            coefficients: weight([scores, count / scores], coefficients)?,
            intercepts: vector(if given == 0 { &[0.0] } else { intercepts })?,
        })
    }

    pub fn scores(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        let x = float_samples(cx, x, self.coefficients.shape()[1])?;
        let sums = cx.matmul(&x, &self.coefficients.permute(&[1, 0])?)?;
        cx.map(sums.expr() + &self.intercepts)
    }
}

/// `x` as `float32[rows, features]`.
pub(super) fn float_samples(cx: &mut Context, x: &Tensor, features: usize) -> Result<Tensor> {
    let rows = samples(x)?;
    ensure!(
        rows.shape()[1] == features,
        "the model has {features} features, but the input is {x:?}"
    );
    cx.map(rows.expr().cast(DataType::Float32))
}

struct Regressor {
    linear: Linear,
    transform: PostTransform,
}

impl Prepare for Regressor {
    const ATTRIBUTES: &[&str] = &["coefficients", "intercepts", "post_transform", "targets"];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let targets = attributes.get("targets")?.unwrap_or(1);
        let linear =
            Linear::new(attributes.list("coefficients")?, attributes.list("intercepts")?, targets)?;
        Ok(Self { linear, transform: PostTransform::of(attributes)? })
    }
}

struct Classifier {
    linear: Linear,
    classes: Classes,
    transform: PostTransform,
}

impl Prepare for Classifier {
    const ATTRIBUTES: &[&str] = &[
        "classlabels_ints",
        "classlabels_strings",
        "coefficients",
        "intercepts",
        "multi_class",
        "post_transform",
    ];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let classes = Classes::new(attributes, "classlabels_ints")?;
        let intercepts = attributes.list("intercepts")?;
        let scores =
            if (intercepts.len(), classes.count()) == (1, 2) { 1 } else { classes.count() };
        let linear = Linear::new(attributes.list("coefficients")?, intercepts, scores)?;
        Ok(Self { linear, classes, transform: PostTransform::of(attributes)? })
    }
}
