//! Renders a chat template as Transformers does.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, Value};
use opweave::kernel::error;
use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::{Formatter, PrettyFormatter};

use super::chat::Chat;
use crate::source::Files;

/// It is parsed when it is used, so a model with a faulty one can still continue a text.
pub struct Template(String);

impl Template {
    /// `settings` is the tokenizer's file of them.
    pub fn find(files: &Files, settings: &serde_json::Value) -> opweave::Result<Option<Self>> {
        if let Some((_, source)) = files.text("chat_template.jinja")? {
            return Ok(Some(Self::new(&source)));
        }
        let source = |file: &serde_json::Value| {
            let entry = &file["chat_template"];
            let default =
                entry.as_array().and_then(|all| all.iter().find(|it| it["name"] == "default"));
            default.map_or(entry, |named| &named["template"]).as_str().map(Self::new)
        };
        Ok(source(settings).or(source(&files.json("chat_template.json")?)))
    }

    /// Jinja reads every line break as `\n`. The tag `generation` only marks text for training.
    fn new(source: &str) -> Self {
        let mut source = source.replace("\r\n", "\n");
        for (tag, plain) in [("generation", "if true"), ("endgeneration", "endif")] {
            for (open, close) in [("{%", "%}"), ("{%-", "%}"), ("{%", "-%}"), ("{%-", "-%}")] {
                source = source
                    .replace(&format!("{open} {tag} {close}"), &format!("{open} {plain} {close}"));
            }
        }
        Self(source)
    }

    pub fn render(
        &self,
        chat: &Chat,
        special_tokens: &BTreeMap<String, String>,
    ) -> opweave::Result<String> {
        let mut variables = BTreeMap::from([
            ("messages", Value::from(chat.messages.clone())),
            ("add_generation_prompt", true.into()),
            ("tools", ().into()),
            ("documents", ().into()),
        ]);
        variables.extend(special_tokens.iter().map(|(role, text)| (&**role, text.as_str().into())));
        variables.extend(chat.variables.iter().map(|(name, value)| (&**name, value.clone())));
        let render = |it: Environment| {
            it.render_named_str("template", &self.0, Value::from_pairs(variables))
        };
        environment()
            .and_then(render)
            .map_err(|cause| error!(InvalidInput, "the chat template fails: {cause}"))
    }
}

fn environment() -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| Err::<(), _>(failure(message)));
    environment.add_function("strftime_now", strftime_now);
    environment.add_filter("tojson", to_json);
    Ok(environment)
}

fn failure(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_string())
}

fn strftime_now(format: &str) -> Result<String, Error> {
    let mut text = String::new();
    write!(text, "{}", chrono::Local::now().format(format))
        .map_err(|_| failure(format_args!("{format:?} is no format of a time")))?;
    Ok(text)
}

/// Python's `json.dumps`. Jinja's own filter would escape what HTML reserves.
fn to_json(value: &Value, options: Kwargs) -> Result<String, Error> {
    let mut json = Vec::new();
    let written = match options.get::<Option<usize>>("indent")? {
        Some(width) => {
            let indent = " ".repeat(width.min(u8::MAX.into()));
            let formatter = PrettyFormatter::with_indent(indent.as_bytes());
            value.serialize(&mut Serializer::with_formatter(&mut json, formatter))
        }
        None => value.serialize(&mut Serializer::with_formatter(&mut json, Spaced)),
    };
    written.map_err(failure)?;
    String::from_utf8(json).map_err(failure)
}

/// Puts a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: Write + ?Sized>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        to.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(to, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        to.write_all(b": ")
    }
}
