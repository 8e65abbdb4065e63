//! Ensembles of decision trees.

use super::forest::{Aggregate, Forest, Tally};
use super::scores::{Classes, PostTransform, Score, vector};
use super::tree_lists;
use crate::record::prelude::*;
use crate::record::{NodeAttributes, Prepare, Prepared, Value};

#[kernel(domain = "ai.onnx.ml", since = 5, types = [f16, f32, f64], note = "sums in float32")]
fn tree_ensemble(cx: &mut Context, x: Tensor, #[attr] model: Prepared<Ensemble>) -> Result<Tensor> {
    let tally = model.forest.tally(cx, &x, model.aggregate)?;
    let scores = model.transform.apply(cx, tally.scores)?;
    cx.map(scores.expr().cast(x.dtype()))
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers], note = "sums in float32")]
fn tree_ensemble_regressor(
    cx: &mut Context,
    x: Tensor,
    #[attr] model: Prepared<Regressor>,
) -> Result<Tensor> {
    let Regressor { ensemble, base } = &*model;
    let Tally { scores, has_vote } = ensemble.forest.tally(cx, &x, ensemble.aggregate)?;
    let scores = match base.shape()[0] {
        0 => scores,
        1 => scores + base,
        // As in ONNX Runtime.
        _ => has_vote.select(scores + base, 0),
    };
    ensemble.transform.apply(cx, scores)
}

#[kernel(domain = "ai.onnx.ml", since = 1, types = [numbers], note = "sums in float32")]
fn tree_ensemble_classifier(
    cx: &mut Context,
    x: Tensor,
    #[attr] model: Prepared<Classifier>,
) -> Result<(Value, Tensor)> {
    let Tally { mut scores, has_vote } = model.forest.tally(cx, &x, Aggregate::Sum)?;
    if model.classes.count() == 2 {
        let (scores, has_vote) = (cx.map(scores)?, cx.map(has_vote)?);
        return model.decide_between_two(cx, &scores, &has_vote);
    }
    let candidates = if model.base.shape()[0] == 0 {
        has_vote.select(&scores, f32::NEG_INFINITY)
    } else {
        scores = scores + &model.base;
        scores.clone()
    };
    Ok((model.classes.best(cx, candidates)?, model.transform.apply(cx, scores)?))
}

struct Ensemble {
    forest: Forest,
    aggregate: Aggregate,
    transform: PostTransform,
}

impl Ensemble {
    fn new(attributes: NodeAttributes, forest: Forest) -> Result<Self> {
        let aggregate = attributes.get("aggregate_function")?.unwrap_or_default();
        Ok(Self { forest, aggregate, transform: PostTransform::of(attributes)? })
    }
}

impl Prepare for Ensemble {
    const ATTRIBUTES: &[&str] = &[
        "aggregate_function",
        "leaf_targetids",
        "leaf_weights",
        "membership_values",
        "n_targets",
        "nodes_falseleafs",
        "nodes_falsenodeids",
        "nodes_featureids",
        "nodes_hitrates",
        "nodes_missing_value_tracks_true",
        "nodes_modes",
        "nodes_splits",
        "nodes_trueleafs",
        "nodes_truenodeids",
        "post_transform",
        "tree_roots",
    ];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let targets = target_count(attributes, "leaf_targetids")?;
        Self::new(attributes, tree_lists::by_positions(attributes, targets)?)
    }
}

struct Regressor {
    ensemble: Ensemble,
    /// Empty, or one for each target.
    base: Tensor,
}

impl Prepare for Regressor {
    const ATTRIBUTES: &[&str] = &[
        "aggregate_function",
        "base_values",
        "base_values_as_tensor",
        "n_targets",
        "nodes_falsenodeids",
        "nodes_featureids",
        "nodes_hitrates",
        "nodes_hitrates_as_tensor",
        "nodes_missing_value_tracks_true",
        "nodes_modes",
        "nodes_nodeids",
        "nodes_treeids",
        "nodes_truenodeids",
        "nodes_values",
        "nodes_values_as_tensor",
        "post_transform",
        "target_ids",
        "target_nodeids",
        "target_treeids",
        "target_weights",
        "target_weights_as_tensor",
    ];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let targets = target_count(attributes, "target_ids")?;
        let forest = tree_lists::by_ids(attributes, "target", targets)?;
        let base = base_values(attributes, |count| count == targets)?;
        Ok(Self { ensemble: Ensemble::new(attributes, forest)?, base })
    }
}

struct Classifier {
    forest: Forest,
    classes: Classes,
    transform: PostTransform,
    /// Empty, or one for each class, or one for two classes.
    base: Tensor,
    /// Whether any leaf votes for the second class.
    has_second_score: bool,
    /// Of a classifier with two classes.
    score: Score,
}

impl Prepare for Classifier {
    const ATTRIBUTES: &[&str] = &[
        "base_values",
        "base_values_as_tensor",
        "class_ids",
        "class_nodeids",
        "class_treeids",
        "class_weights",
        "class_weights_as_tensor",
        "classlabels_int64s",
        "classlabels_strings",
        "nodes_falsenodeids",
        "nodes_featureids",
        "nodes_hitrates",
        "nodes_hitrates_as_tensor",
        "nodes_missing_value_tracks_true",
        "nodes_modes",
        "nodes_nodeids",
        "nodes_treeids",
        "nodes_truenodeids",
        "nodes_values",
        "nodes_values_as_tensor",
        "post_transform",
    ];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let classes = Classes::new(attributes, "classlabels_int64s")?;
        let count = classes.count();
        let forest = tree_lists::by_ids(attributes, "class", count)?;
        let base = base_values(attributes, |given| given == count || (given, count) == (1, 2))?;
        let transform = PostTransform::of(attributes)?;

        let voted: &[i64] = attributes.list("class_ids")?;
        let (weights, _) = tree_lists::numbers(attributes, "class_weights")?;
        let is_probability = voted.iter().all(|&class| class == voted[0])
            && weights.iter().all(|&weight| weight >= 0.0);
        let score = if is_probability { Score::Probability } else { Score::Margin };
        Ok(Self { forest, classes, transform, base, has_second_score: voted.contains(&1), score })
    }
}

impl Classifier {
    /// ONNX leaves two classes vague, so this follows ONNX Runtime, for which converters write.
    /// Mostly the leaves vote only for class 0, and mean the score of class 1.
    fn decide_between_two(
        &self,
        cx: &mut Context,
        scores: &Tensor,
        has_vote: &Tensor,
    ) -> Result<(Value, Tensor)> {
        let column = |x: &Tensor, class| x.narrow(1, class, 1).map(|column| column.expr());
        let (mut first, mut second) = (column(scores, 0)?, column(scores, 1)?);
        let (has_first, has_second) = (column(has_vote, 0)?, column(has_vote, 1)?);
        let bases = self.base.shape()[0];
        if bases == 2 {
            second = has_second.select(&first + self.base.pick(0, 1)?, 0);
            first = has_second.select(-&second, first + self.base.pick(0, 0)?);
        } else if bases == 1 {
            first = first + self.base.pick(0, 0)?;
        }
        first = has_first.select(first, 0);
        let deciding = has_second.select(&second, &first);
        let bar = if self.score == Score::Probability { 0.5 } else { 0.0 };
        let labels = self.classes.at(cx, deciding.gt(bar))?;

        let from_first = self.transform.apply_to_pair(&first, self.score);
        if bases < 2 && !self.has_second_score {
            return Ok((labels, cx.map(from_first)?));
        }
        let both = Expr::coordinate(&[1, 2], 1).eq(0).select(first, second);
        let both = self.transform.apply(cx, both)?;
        Ok((labels, if bases == 2 { both } else { cx.map(has_second.select(both, from_first))? }))
    }
}

/// `n_targets`, or else as many as the attribute `ids` names.
fn target_count(attributes: NodeAttributes, ids: &str) -> Result<usize> {
    let last = attributes.list::<i64>(ids)?.iter().max().copied().unwrap_or(0);
    Ok(attributes.get("n_targets")?.unwrap_or(last.clamp(0, i32::MAX.into()) as usize + 1))
}

fn base_values(attributes: NodeAttributes, fits: impl Fn(usize) -> bool) -> Result<Tensor> {
    let (values, _) = tree_lists::numbers(attributes, "base_values")?;
    let count = values.len();
    ensure!(count == 0 || fits(count), InvalidModel, "{count} base values do not fit the scores");
    vector(&values.iter().map(|&value| value as f32).collect::<Vec<_>>())
}
