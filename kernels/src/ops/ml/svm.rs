//! Support vector machines.

use super::linear::Linear;
use super::scores::{Classes, PostTransform, Score, vector, weight};
use super::support_vectors::SupportVectors;
use crate::ir::{Template, builtin};
use crate::primitives::concat;
use crate::record::prelude::*;
use crate::record::{NodeAttributes, Prepare, Prepared, Value};

static COUPLE: Template = builtin!("ml", "couple");

#[kernel(domain = "ai.onnx.ml", op = "SVMRegressor", since = 1, types = [numbers])]
fn svm_regressor(
    cx: &mut Context,
    x: Tensor,
    #[attr] model: Prepared<Regressor>,
) -> Result<Tensor> {
    let scores = match &model.vectors {
        Some(vectors) => vectors.weighed(cx, &x, &|cx, like| model.linear.scores(cx, like))?,
        None => model.linear.scores(cx, &x)?,
    };
    if model.is_one_class {
        return cx.map(scores.expr().gt(0).select(Expr::literal(1, DataType::Float32), -1));
    }
    Ok(scores)
}

#[kernel(domain = "ai.onnx.ml", op = "SVMClassifier", since = 1, types = [numbers])]
fn svm_classifier(
    cx: &mut Context,
    x: Tensor,
    #[attr] model: Prepared<Classifier>,
) -> Result<(Value, Tensor)> {
    let Classifier { machine, classes, transform } = &*model;
    let pairs = match machine {
        Machine::Pairs(pairs) => pairs,
        Machine::Linear { linear, bar } => {
            let scores = linear.scores(cx, &x)?;
            let mut ranked = scores.expr();
            if let Some(bar) = *bar {
                let is_second = Expr::coordinate(&[1, 2], 1).eq(1);
                let is_forced = is_second & cx.max(&scores, &[1])?.expr().gt(bar);
                ranked = is_forced.select(f32::INFINITY, ranked);
            }
            return Ok((classes.best(cx, ranked)?, transform.apply(cx, scores)?));
        }
    };
    let margins = pairs.vectors.weighed(cx, &x, &|cx, like| pairs.margins(cx, like))?;
    let wins = pairs.wins(cx, &margins)?;
    let scores = match &pairs.calibration {
        Some([a, b]) => {
            let chances = cx.map((-(margins.expr() * a + b)).sigmoid().clamp(1e-7, 1.0 - 1e-7))?;
            let probabilities = pairs.couple(cx, &chances)?;
            transform.apply(cx, probabilities)?
        }
        None if classes.count() == 2 => {
            let is_margin = *transform == PostTransform::None;
            let score = if is_margin { Score::Margin } else { Score::Probability };
            cx.map(transform.apply_to_pair(&margins.expr(), score))?
        }
        None => transform.apply(cx, margins)?,
    };
    Ok((classes.best(cx, wins)?, scores))
}

struct Regressor {
    vectors: Option<SupportVectors>,
    /// Of the likenesses, or without support vectors of the features.
    linear: Linear,
    is_one_class: bool,
}

impl Prepare for Regressor {
    // As in ONNX Runtime, no transform changes the single score.
    const ATTRIBUTES: &[&str] = &[
        "coefficients",
        "kernel_params",
        "kernel_type",
        "n_supports",
        "one_class",
        "post_transform",
        "rho",
        "support_vectors",
    ];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let count: usize = attributes.get("n_supports")?.unwrap_or(0);
        let coefficients = attributes.list("coefficients")?;
        let coefficients =
            if count > 0 { first(attributes, "coefficients", count)? } else { coefficients };
        Ok(Self {
            vectors: (count > 0).then(|| SupportVectors::new(attributes, count)).transpose()?,
            linear: Linear::new(coefficients, first(attributes, "rho", 1)?, 1)?,
            is_one_class: attributes.get("one_class")?.unwrap_or(false),
        })
    }
}

struct Classifier {
    machine: Machine,
    classes: Classes,
    transform: PostTransform,
}

enum Machine {
    /// Of two classes, the second wins if either score is above `bar`, as in ONNX Runtime.
    Linear {
        linear: Box<Linear>,
        bar: Option<f32>,
    },
    Pairs(Box<Pairs>),
}

impl Prepare for Classifier {
    const ATTRIBUTES: &[&str] = &[
        "classlabels_ints",
        "classlabels_strings",
        "coefficients",
        "kernel_params",
        "kernel_type",
        "post_transform",
        "prob_a",
        "prob_b",
        "rho",
        "support_vectors",
        "vectors_per_class",
    ];

    fn prepare(attributes: NodeAttributes) -> Result<Self> {
        let classes = Classes::new(attributes, "classlabels_ints")?;
        let counts: &[i64] = attributes.list("vectors_per_class")?;
        let machine = if counts.iter().all(|&count| count == 0) {
            let coefficients = attributes.list("coefficients")?;
            let linear = Linear::new(coefficients, first(attributes, "rho", 1)?, classes.count())?;
            let is_positive = coefficients.iter().all(|&coefficient| coefficient >= 0.0);
            let bar = if is_positive { 0.5_f32.next_down() } else { 0.0 };
            Machine::Linear { linear: Box::new(linear), bar: (classes.count() == 2).then_some(bar) }
        } else {
            Machine::Pairs(Box::new(Pairs::new(attributes, counts, classes.count())?))
        };
        Ok(Self { machine, classes, transform: PostTransform::of(attributes)? })
    }
}

/// A machine for each pair of classes, in the order (0, 1), (0, 2) and so on.
struct Pairs {
    vectors: SupportVectors,
    /// How many of the vectors each class has.
    counts: Vec<usize>,
    /// `[classes - 1, vectors]`: a vector's weight against each class but its own.
    coefficients: Tensor,
    rho: Tensor,
    /// The slopes and offsets of the sigmoids that turn margins into probabilities.
    calibration: Option<[Tensor; 2]>,
    /// `[2, pairs]`: where the sums of a pair's classes lie among `[classes, classes - 1]`.
    places: Tensor,
}

impl Pairs {
    /// As in LIBSVM.
    const MAX_ROUNDS: usize = 100;
    /// Mesa 22 ends a thread's loops after 65,535 iterations.
    const MAX_STEPS: usize = 60_000;

    fn new(attributes: NodeAttributes, counts: &[i64], classes: usize) -> Result<Self> {
        let is_count = |count: &i64| (0..1 << 31).contains(count);
        let fits = classes > 1 && counts.len() == classes && counts.iter().all(is_count);
        ensure!(fits, InvalidModel, "vectors_per_class {counts:?} do not fit {classes} classes");
        let counts: Vec<_> = counts.iter().map(|&count| count as usize).collect();
        let (total, others) = (counts.iter().fold(0, |a, &b| b.saturating_add(a)), classes - 1);
        let coefficients = first(attributes, "coefficients", total.saturating_mul(others))?;
        let pairs = classes.saturating_mul(others) / 2;
        let per_pair = |name| vector(first(attributes, name, pairs)?);
        let rho = per_pair("rho")?;
        let is_calibrated = !attributes.list::<f32>("prob_a")?.is_empty();
        let fits = !is_calibrated || Self::steps_per_round(classes) <= Self::MAX_STEPS;
        ensure!(fits, Unsupported, "{classes} classes are too many to couple their probabilities");

        let all = (0..classes).flat_map(|low| (low + 1..classes).map(move |high| (low, high)));
        let lows = all.clone().map(|(low, high)| low * others + high - 1);
        let places = lows.chain(all.map(|(low, high)| high * others + low));
        Ok(Self {
            vectors: SupportVectors::new(attributes, total)?,
            counts,
            coefficients: weight([others, total], coefficients)?,
            rho,
            calibration: if is_calibrated {
                Some([per_pair("prob_a")?, per_pair("prob_b")?])
            } else {
                None
            },
            places: weight([2, pairs], &places.map(|place| place as i32).collect::<Vec<_>>())?,
        })
    }

    /// `[rows, pairs]`. A positive margin is for the lower class.
    fn margins(&self, cx: &mut Context, likenesses: &Tensor) -> Result<Tensor> {
        let (mut sums, mut start) = (Vec::new(), 0);
        for &count in &self.counts {
            let coefficients = self.coefficients.narrow(1, start, count)?.permute(&[1, 0])?;
            sums.push(cx.matmul(&likenesses.narrow(1, start, count)?, &coefficients)?);
            start += count;
        }
        let sums = concat(cx, &sums, 1)?;
        let row = Expr::coordinate(sums.shape(), 0);
        let side = |side| self.places.pick(0, side).map(|at| sums.at(&[row.clone(), at.expr()]));
        cx.map(side(0)? + side(1)? + &self.rho)
    }

    /// `[rows, classes]`: how many of its pairs each class wins.
    fn wins(&self, cx: &mut Context, margins: &Tensor) -> Result<Tensor> {
        let classes = self.counts.len();
        let at = Expr::coordinates(&[margins.shape()[0], classes, classes]);
        let (low, high) = (at[1].min(&at[2]), at[1].max(&at[2]));
        let pair = &low * (-&low + (2 * classes - 1)) / 2 + &high - &low - 1;
        let is_won = margins.at(&[at[0].clone(), pair]).gt(0).eq(at[1].eq(&low)) & low.lt(&high);
        cx.sum(is_won.cast(DataType::Int32), &[2])?.pick(2, 0)
    }

    /// The probabilities of the classes, from each pair's `chances` for its lower class.
    fn couple(&self, cx: &mut Context, chances: &Tensor) -> Result<Tensor> {
        let (classes, rows) = (self.counts.len(), chances.shape()[0]);
        let shape = chances.shape().with(1, classes);
        let mut probabilities = Tensor::full(&shape, DataType::Float32, 1.0 / classes as f32)?;
        let rounds = Self::MAX_STEPS / Self::steps_per_round(classes);
        for done in (0..Self::MAX_ROUNDS).step_by(rounds).filter(|_| rows > 0) {
            [probabilities] = cx
                .dispatch(&COUPLE)
                .constant("classes", classes)
                .input("chances", chances)
                .update("probabilities", probabilities)
                .uniform("rounds", rounds.min(Self::MAX_ROUNDS - done))
                .threads(rows)
                .run()?;
        }
        Ok(probabilities)
    }

    /// The iterations of the shader's loops in a round, with those before and after the rounds.
    fn steps_per_round(classes: usize) -> usize {
        (classes + 3).saturating_pow(2).saturating_mul(3)
    }
}

/// The first `count` numbers of the attribute `name`.
fn first<'a>(attributes: NodeAttributes<'a>, name: &str, count: usize) -> Result<&'a [f32]> {
    let all = attributes.list(name)?;
    all.get(..count)
        .ok_or_else(|| error!(InvalidModel, "{name} has {} items, not {count}", all.len()))
}
