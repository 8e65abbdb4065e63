//! Prints a text as it is generated, and then its figures.

use std::fmt;

use anyhow::Result;
use opweave::ErrorKind;
use opweave_generate::{Finish, Stream};
use serde::Serialize;

use crate::{terminal, words};

#[derive(Serialize)]
pub struct Answer {
    pub text: String,
    tokens: Vec<u32>,
    finish: &'static str,
    prompt_tokens: usize,
    cached_tokens: usize,
    first_token_seconds: f64,
    tokens_per_second: Option<f64>,
}

impl Answer {
    /// As JSON, it is one line at the end.
    pub fn print(mut stream: Stream, json: bool) -> Result<Self> {
        let mut spinner = Some(terminal::spinner("reading the prompt"));
        for piece in &mut stream {
            spinner.take();
            let piece = match piece {
                Err(error) if error.kind() == ErrorKind::Cancelled => break,
                piece => piece?,
            };
            if !json && !terminal::print_prose(piece.text())? {
                break;
            }
        }
        drop(spinner);

        let (completion, timing) = (&stream.completions()[0], stream.timing());
        let answer = Self {
            text: completion.text().into(),
            tokens: completion.tokens().into(),
            finish: completion.finish().map_or("interrupted", Finish::as_str),
            prompt_tokens: timing.prompt_tokens,
            cached_tokens: timing.cached_tokens,
            first_token_seconds: timing.prompt_time.as_secs_f64(),
            tokens_per_second: timing.tokens_per_second(),
        };
        if json {
            terminal::print(format_args!("{}\n", serde_json::to_string(&answer)?))?;
        } else {
            terminal::print("\n")?;
            terminal::aside(format_args!("[{answer}]\n"));
        }
        if completion.finish() == Some(Finish::Context) {
            terminal::notice("the text ends here because the model's context is full");
        }
        Ok(answer)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", words::count(self.tokens.len(), "token"))?;
        if let Some(rate) = self.tokens_per_second {
            write!(f, ", {rate:.1} tokens/s")?;
        }
        write!(f, "; prompt of {}", self.prompt_tokens)?;
        if self.cached_tokens > 0 {
            write!(f, ", {} cached", self.cached_tokens)?;
        }
        match self.finish {
            "interrupted" => write!(f, "; interrupted"),
            _ => write!(f, "; first token after {:.2} s", self.first_token_seconds),
        }
    }
}
