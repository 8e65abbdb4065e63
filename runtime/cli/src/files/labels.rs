//! The names of a classifier's classes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use super::sources::Sources;
use super::{has_extension, text};

/// Reads a label from each line, or from JSON.
pub fn read(path: &Path, sources: &mut Sources) -> Result<Vec<String>> {
    let bytes = sources.read(path)?;
    let parse = || {
        let text = text::decode(&bytes)?;
        match has_extension(path, "json") {
            true => from_json(&serde_json::from_str(&text)?),
            false => Ok(text.trim_end().lines().map(|line| line.trim().to_owned()).collect()),
        }
    };
    parse().with_context(|| path.display().to_string())
}

/// Those in the `config.json` beside the model, where Transformers keeps them.
pub fn of_model(sources: &mut Sources) -> Result<Option<Vec<String>>> {
    let Some((path, bytes)) = sources.read_beside_model("config.json")? else { return Ok(None) };
    let parse = || {
        let config: Json = serde_json::from_str(&text::decode(&bytes)?)?;
        config.get("id2label").filter(|labels| !labels.is_null()).map(from_json).transpose()
    };
    parse().with_context(|| path.display().to_string())
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Labels {
    List(Vec<String>),
    ByIndex(BTreeMap<String, String>),
    Vocabulary(BTreeMap<String, usize>),
}

fn from_json(json: &Json) -> Result<Vec<String>> {
    let labels = Labels::deserialize(json.get("id2label").unwrap_or(json))
        .ok()
        .context("expected an array of labels, or an object that pairs labels with indices")?;
    let index = |key: String| key.parse().with_context(|| format!("{key:?} is no index"));
    let by_index: BTreeMap<usize, String> = match labels {
        Labels::List(labels) => return Ok(labels),
        Labels::ByIndex(labels) => labels
            .into_iter()
            .map(|(key, label)| Ok((index(key)?, label)))
            .collect::<Result<_>>()?,
        Labels::Vocabulary(labels) => labels.into_iter().map(|(label, at)| (at, label)).collect(),
    };
    for (expected, &index) in by_index.keys().enumerate() {
        ensure!(index == expected, "no label has the index {expected}");
    }
    Ok(by_index.into_values().collect())
}
