//! The classes with the highest scores.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use opweave::{DataType, Tensor, Value};
use serde::Serialize;

use super::values::Values;
use crate::files::labels;
use crate::files::sources::Sources;
use crate::numbers::{Number, numbers};
use crate::terminal;
use crate::words::{count, list};

#[derive(clap::Args)]
#[group(id = "ranking")]
pub struct Options {
    /// Show the K classes with the highest scores, along the last axis
    #[arg(long, value_name = "K")]
    top: Option<NonZeroUsize>,
    /// The classes' names: one on each line, or in JSON [default: those of the model's config.json]
    #[arg(long, value_name = "FILE", requires = "top")]
    labels: Option<PathBuf>,
}

/// Ranks outputs as the options ask.
pub struct Ranker {
    top: usize,
    labels: Option<Vec<String>>,
    are_labels_chosen: bool,
}

/// The best classes in each row of one output.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Ranking {
    /// That of the tensor with the scores, as the report has it.
    #[serde(skip)]
    pub name: String,
    pub rows: Vec<Vec<Class>>,
}

#[derive(Serialize)]
pub struct Class {
    pub index: usize,
    pub label: Option<String>,
    pub score: Number,
    /// Of scores that are not probabilities already.
    pub softmax: Option<f32>,
}

/// An output that may hold a score for each class.
struct Scores<'a> {
    name: String,
    tensor: &'a Tensor,
    classes: usize,
    /// A map names its classes itself.
    keys: Option<&'a Tensor>,
}

impl Ranker {
    pub fn new(options: &Options, sources: &mut Sources) -> Result<Option<Self>> {
        let Some(top) = options.top else { return Ok(None) };
        let labels = match &options.labels {
            Some(path) => Some(labels::read(path, sources)?),
            None => labels::of_model(sources)?,
        };
        Ok(Some(Self { top: top.get(), labels, are_labels_chosen: options.labels.is_some() }))
    }

    /// Where there are labels, it ranks only the outputs with as many classes.
    pub fn rank(&self, outputs: &[(&str, &Value)]) -> Result<Vec<Ranking>> {
        let mut all: Vec<_> =
            outputs.iter().filter_map(|(name, it)| Scores::of(name, it)).collect();
        // Beside floats, integers are labels and ids.
        if all.iter().any(|scores| scores.tensor.dtype().is_float()) {
            all.retain(|scores| scores.tensor.dtype().is_float());
        }
        ensure!(!all.is_empty(), "--top needs an output with a score for each of several classes");
        let mut labels = self.labels.as_deref();
        if let Some(length) = labels.map(<[_]>::len) {
            if all.iter().any(|scores| scores.classes == length) {
                all.retain(|scores| scores.classes == length);
            } else {
                let classes = list(all.iter().map(|scores| scores.classes));
                let misfit = format!("{} do not fit {classes} classes", count(length, "label"));
                ensure!(!self.are_labels_chosen, "the file's {misfit}");
                terminal::notice(format_args!("left out labels: config.json's {misfit}"));
                labels = None;
            }
        }
        all.into_iter().map(|scores| scores.rank(self.top, labels)).collect()
    }
}

impl<'a> Scores<'a> {
    fn of(name: &str, value: &'a Value) -> Option<Self> {
        let (name, tensor, keys) = match value {
            Value::Tensor(tensor) => (name.to_owned(), tensor, None),
            Value::Map(map) => (format!("{name}.values"), map.values(), Some(map.keys())),
            Value::Maps(maps) => (format!("{name}.values"), maps.values(), Some(maps.keys())),
            _ => return None,
        };
        let classes = match *tensor.shape() {
            // As a network ends whose last layer is a pooling.
            [_, classes, 1, 1] | [.., classes] => classes,
            [] => 0,
        };
        let dtype = tensor.dtype();
        let is_scores = classes > 1 && (dtype.is_float() || dtype.is_integer());
        is_scores.then_some(Self { name, tensor, classes, keys })
    }

    fn rank(self, top: usize, labels: Option<&[String]>) -> Result<Ranking> {
        let keys = self.keys.map(Values::of).transpose()?;
        let label = |index: usize| match (labels, &keys) {
            (Some(labels), _) => Some(labels[index].clone()),
            (None, keys) => keys.as_ref().map(|keys| keys.cells[index].to_string()),
        };
        let exact: Vec<_> = numbers(self.tensor)?.collect();
        let floats = self.tensor.cast(DataType::Float64)?;
        let floats = floats.as_slice::<f64>()?.chunks(self.classes);
        let are_logits = self.tensor.dtype().is_float() && !floats.clone().all(is_distribution);
        let best_of = |(row, exact): (&[f64], &[Number])| {
            let order = best(row, top);
            let weight = |score: f64| (score - row[order[0]]).exp();
            let sum: f64 = row.iter().copied().map(weight).sum();
            let class = |&index: &usize| Class {
                index,
                label: label(index),
                score: exact[index],
                softmax: are_logits.then(|| (weight(row[index]) / sum) as f32),
            };
            order.iter().map(class).collect()
        };
        let rows = floats.zip(exact.chunks(self.classes)).map(best_of).collect();
        Ok(Ranking { name: self.name, rows })
    }
}

/// Equal scores keep their order. NaN comes first, where it is seen.
fn best(scores: &[f64], top: usize) -> Vec<usize> {
    let key = |index: usize| if scores[index].is_nan() { f64::NAN.abs() } else { scores[index] };
    let mut order: Vec<_> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| key(b).total_cmp(&key(a)));
    order.truncate(top);
    order
}

/// Also one that was rounded to `float16`.
fn is_distribution(scores: &[f64]) -> bool {
    scores.iter().all(|&score| score >= -1e-6) && (scores.iter().sum::<f64>() - 1.0).abs() < 0.01
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let first = self.rows.iter().flatten().next();
        let heading = |is_shown: bool, text: &str| if is_shown { text } else { "" }.to_owned();
        let has_rows = self.rows.len() > 1;
        let headings = [
            heading(has_rows, "row"),
            "index".into(),
            "score".into(),
            heading(first.is_some_and(|class| class.softmax.is_some()), "softmax"),
            heading(first.is_some_and(|class| class.label.is_some()), "label"),
        ];
        let classes = self.rows.iter().enumerate().flat_map(|(row, classes)| {
            classes.iter().map(move |class| {
                [
                    heading(has_rows, &row.to_string()),
                    class.index.to_string(),
                    class.score.to_string(),
                    class.softmax.map(|share| format!("{share:.4}")).unwrap_or_default(),
                    class.label.clone().unwrap_or_default(),
                ]
            })
        });
        terminal::table(f, [headings].into_iter().chain(classes))
    }
}
