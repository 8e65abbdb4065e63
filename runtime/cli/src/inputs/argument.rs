//! What one `--input` means.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use opweave::{DataType, Model, ValueInfo};
use serde_json::Value as Json;

use super::declared::{find, split, tensor_type};
use super::elements::is_number;
use crate::files::format::Format;
use crate::files::sources::Sources;
use crate::files::{self, json};

/// An argument, with the contents of its file.
pub struct Argument<'a> {
    /// The input that it names with `NAME=`.
    pub input: Option<&'a ValueInfo>,
    /// What follows that.
    pub text: &'a str,
    pub content: Content,
}

pub enum Content {
    File(Format, Vec<u8>),
    Literal(Json),
}

impl<'a> Argument<'a> {
    pub fn load(model: &'a Model, argument: &'a str, sources: &mut Sources) -> Result<Self> {
        let (input, text) = parse(model, argument)?;
        let only = if let [only] = model.inputs() { Some(only) } else { None };
        let content = match literal(text, input.or(only)) {
            Some(value) if !files::is_present(Path::new(text)) => value.map(Content::Literal),
            _ => read(text, sources),
        };
        let content = match input {
            Some(input) => content.with_context(|| format!("input {:?}", input.name()))?,
            None => content?,
        };
        Ok(Self { input, text, content })
    }

    /// Where its content came from, for a person to read.
    pub fn origin(&self) -> &str {
        match self.content {
            Content::File(..) => origin(self.text),
            Content::Literal(_) => "the command line",
        }
    }
}

/// A file's path, for a person to read.
pub fn origin(path: &str) -> &str {
    if path == "-" { "standard input" } else { path }
}

/// Splits `NAME=FILE` or `FILE`. A path may hold a `=` too, as in `lr=0.1/x.npy`.
fn parse<'a>(model: &'a Model, argument: &'a str) -> Result<(Option<&'a ValueInfo>, &'a str)> {
    let is_file = Path::new(argument).exists();
    match (split(model, argument), argument.split_once('=')) {
        (Some((input, rest)), _) if !is_file || Path::new(rest).exists() => Ok((Some(input), rest)),
        (_, Some((name, rest))) if !is_file && !name.starts_with(['[', '{', '"']) => {
            Ok((Some(find(model, name)?), rest))
        }
        _ => Ok((None, argument)),
    }
}

fn read(path: &str, sources: &mut Sources) -> Result<Content> {
    let mut bytes = Vec::new();
    match path {
        "-" => drop(io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?),
        _ => bytes = sources.read(Path::new(path))?,
    }
    let format = Format::of(Path::new(path), &bytes).with_context(|| origin(path).to_owned())?;
    Ok(Content::File(format, bytes))
}

/// The value that `text` spells, unless it rather names a file.
fn literal(text: &str, input: Option<&ValueInfo>) -> Option<Result<Json>> {
    if text == "-" || Format::by_extension(Path::new(text)).is_some() {
        return None;
    }
    let takes_text = input.is_some_and(|it| matches!(tensor_type(it), Ok((DataType::String, _))));
    if takes_text {
        let quoted = serde_json::from_str(text).ok().filter(|_| text.starts_with(['[', '"']));
        Some(Ok(quoted.unwrap_or_else(|| text.into())))
    } else if text.starts_with(['[', '{']) {
        Some(json::parse(text.as_bytes()))
    } else if is_number(text) {
        Some(Ok(text.into()))
    } else {
        let parts = text.split(',').map(str::trim);
        parts.clone().all(is_number).then(|| Ok(parts.collect()))
    }
}
