//! Operators on strings, which no GPU holds.

use opweave_macros::Named;
use rustc_hash::FxHashSet;

use crate::record::prelude::*;

/// What StringNormalizer does to the words that it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum CaseChange {
    /// Nothing.
    None = 0,
    /// Puts them in lower case.
    Lower = 1,
    /// Puts them in upper case.
    Upper = 2,
}

fn strings(cx: &mut Context, x: &Tensor) -> Result<Vec<String>> {
    Ok(cx.dense_data(x)?.strings().to_vec())
}

#[kernel(domain = "ai.onnx", since = 20, types = [string], note = "on the host")]
fn string_concat(cx: &mut Context, x: Tensor, y: Tensor) -> Result<Tensor> {
    cx.map(x.expr() + y)
}

#[kernel(domain = "ai.onnx", since = 20, types = [string], note = "on the host")]
fn string_split(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = "")] delimiter: &str,
    #[attr(default = -1)] maxsplit: i64,
) -> Result<(Tensor, Tensor)> {
    let most = usize::try_from(maxsplit).map_or(usize::MAX, |splits| splits.saturating_add(1));
    let texts = strings(cx, &x)?;
    let rows: Vec<Vec<&str>> = (texts.iter())
        .map(|text| match delimiter {
            "" => words(text, most),
            _ => text.splitn(most, delimiter).collect(),
        })
        .collect();
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let padded = rows.iter().flat_map(|row| (0..width).map(|at| row.get(at).map_or("", |s| s)));
    Ok((
        cx.host_tensor(Shape::join([x.shape(), &[width]]), DataType::String, padded)?,
        cx.host_tensor(x.shape(), DataType::Int64, rows.iter().map(Vec::len))?,
    ))
}

/// Splits at runs of white space into at most `most` parts, of which the last is all that remains.
fn words(text: &str, most: usize) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let split = rest.split_once(char::is_whitespace).filter(|_| words.len() + 1 < most);
        let (word, after) = split.unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

#[kernel(
    domain = "ai.onnx",
    since = 10,
    types = [string],
    note = "on the host; Unicode's case rules in every locale"
)]
fn string_normalizer(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = CaseChange::None)] case_change_action: CaseChange,
    #[attr(default = false)] is_case_sensitive: bool,
    #[attr(default = &[])] stopwords: &[String],
    #[attr] _locale: Option<&str>,
) -> Result<Tensor> {
    ensure!(matches!(x.shape()[..], [_] | [1, _]), "expected shape [n] or [1, n], found {x:?}");
    let change = match case_change_action {
        CaseChange::None => str::to_owned,
        CaseChange::Lower => str::to_lowercase,
        CaseChange::Upper => str::to_uppercase,
    };
    let key = if is_case_sensitive { str::to_owned } else { str::to_lowercase };
    let stopwords: FxHashSet<_> = stopwords.iter().map(|word| key(word)).collect();
    let mut kept = strings(cx, &x)?;
    kept.retain(|word| !stopwords.contains(&key(word)));
    kept.resize(kept.len().max(1), String::new());
    let shape = x.shape().with(x.rank() - 1, kept.len());
    cx.host_tensor(shape, DataType::String, kept.iter().map(|word| change(word)))
}
