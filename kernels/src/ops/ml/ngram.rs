//! Counts the n-grams of texts.

use std::ops::RangeInclusive;

use opweave_macros::Named;
use rustc_hash::FxHashMap;

use crate::record::prelude::*;

/// How TfIdfVectorizer scores an n-gram that occurs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum ScoringMode {
    /// By its count.
    Tf = 0,
    /// By its weight.
    Idf = 1,
    /// By its count times its weight.
    Tfidf = 2,
}

#[kernel(domain = "ai.onnx", since = 9, types = [i32, i64, string], note = "on the host")]
fn tf_idf_vectorizer(
    cx: &mut Context,
    x: Tensor,
    #[attr] mode: ScoringMode,
    #[attr] min_gram_length: usize,
    #[attr] max_gram_length: usize,
    #[attr] max_skip_count: usize,
    #[attr] ngram_counts: &[i64],
    #[attr] ngram_indexes: &[i64],
    #[attr(default = &[])] pool_int64s: &[i64],
    #[attr(default = &[])] pool_strings: &[String],
    #[attr(default = &[])] weights: &[f32],
) -> Result<Tensor> {
    let (batch, length) = match &x.shape()[..] {
        [] => (&[][..], 1),
        [batch @ .., length] if batch.len() < 2 => (batch, *length),
        _ => bail!("expected shape [tokens] or [batch, tokens], found {x:?}"),
    };
    let add_occurrence: fn(f32, f32) -> f32 = match mode {
        ScoringMode::Tf => |score, _| score + 1.0,
        ScoringMode::Idf => |_, weight| weight,
        ScoringMode::Tfidf => |score, weight| score + weight,
    };
    // Integers are compared as their digits.
    let pool: Vec<_> = match x.dtype() {
        DataType::String => pool_strings.to_vec(),
        _ => pool_int64s.iter().map(i64::to_string).collect(),
    };
    let vocabulary = Vocabulary::new(&pool, ngram_counts, ngram_indexes)?;
    let lengths = min_gram_length.max(1)..=max_gram_length.min(ngram_counts.len());
    let tokens = cx.map(x.expr().cast(DataType::String))?;
    let tokens = cx.dense_data(&tokens)?;

    let mut scores = FxHashMap::<usize, f32>::default();
    let width = vocabulary.width;
    let shape = Shape::join([batch, &[width]]).checked()?;
    for (row, text) in tokens.strings().chunks(length.max(1)).enumerate() {
        for gram in vocabulary.find(text, lengths.clone(), max_skip_count) {
            let score = scores.entry(row * width + vocabulary.columns[gram]).or_default();
            *score = add_occurrence(*score, weights.get(gram).copied().unwrap_or(1.0));
        }
    }
    let scores = (0..shape.elements()).map(|place| scores.get(&place).copied().unwrap_or(0.0));
    cx.host_tensor(shape, DataType::Float32, scores)
}

struct Vocabulary<'a> {
    /// The number of each n-gram.
    numbers: FxHashMap<&'a [String], usize>,
    /// The column of the output that counts each.
    columns: Vec<usize>,
    width: usize,
}

impl<'a> Vocabulary<'a> {
    /// The n-grams of each length begin at its entry of `starts` in the `pool`.
    fn new(pool: &'a [String], starts: &[i64], indexes: &[i64]) -> Result<Self> {
        let column = |&index| usize::try_from(index).map_err(|_| error!("{index} is no index"));
        let indexes: Vec<_> = indexes.iter().map(column).collect::<Result<_>>()?;
        let ends = starts.iter().skip(1).copied().chain([pool.len() as i64]);
        let mut grams = Vec::new();
        for ((&start, end), length) in starts.iter().zip(ends).zip(1..) {
            let [start, end] = [start, end].map(|at| usize::try_from(at).unwrap_or(usize::MAX));
            let Some(part) = pool.get(start..end) else {
                bail!(InvalidModel, "ngram_counts {starts:?} do not fit a pool of {}", pool.len())
            };
            grams.extend(part.chunks_exact(length));
        }
        let (count, given) = (grams.len(), indexes.len());
        ensure!(count <= given, InvalidModel, "{count} n-grams have {given} indexes");
        let width = indexes.iter().max().map_or(0, |last| last.saturating_add(1));
        Ok(Self { numbers: grams.into_iter().zip(0..).collect(), columns: indexes, width })
    }

    /// The number of every n-gram in `text`, with up to `max_skip` tokens between neighbours.
    fn find(&self, text: &[String], lengths: RangeInclusive<usize>, max_skip: usize) -> Vec<usize> {
        let (mut found, mut gram) = (Vec::new(), Vec::new());
        for length in lengths {
            let max_skip = if length == 1 { 0 } else { max_skip.min(text.len()) };
            for step in 1..=max_skip + 1 {
                for span in text.windows((length - 1) * step + 1) {
                    gram.clear();
                    gram.extend(span.iter().step_by(step).cloned());
                    found.extend(self.numbers.get(&gram[..]));
                }
            }
        }
        found
    }
}
