//! A chat with SmolLM2-135M-Instruct, whose cache stays on the GPU.
//!
//! ```text
//! cargo run --release --example chat
//! cargo run --release --example chat -- "What is a GPU?" "Who makes them?"
//! ```
//!
//! Without messages, it reads one from each line of standard input. The first run downloads the
//! model (270 MB) and its tokenizer from Hugging Face.

#[path = "../semantic_search/hub.rs"]
mod hub;
mod smollm2;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::{env, iter};

use anyhow::{Context, Error, Result};
use opweave::{LogLevel, RunOptions, Session, Tensor};

const MAX_ANSWER: usize = 256;

fn main() -> ExitCode {
    opweave::log_to_stderr(LogLevel::Warning);
    let given = env::args().skip(1);
    let outcome = if given.len() > 0 { chat(given.map(Ok)) } else { chat(iter::from_fn(ask)) };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn ask() -> Option<io::Result<String>> {
    eprint!("> ");
    io::stdin().lines().next()
}

fn chat(messages: impl Iterator<Item = io::Result<String>>) -> Result<()> {
    let tokenizer = smollm2::fetch_tokenizer()?;
    let mut decoder = Decoder::open(&smollm2::fetch_model()?)?;
    let end = tokenizer.token_to_id(smollm2::END_OF_TURN).context("no token ends a turn")?;
    let mut unread = smollm2::SYSTEM.to_owned();
    let mut out = io::stdout();
    for message in messages {
        let prompt = tokenizer.encode(unread + &smollm2::turn(&message?), false);
        let mut token = decoder.read(prompt.map_err(Error::from_boxed)?.get_ids())?;
        // A character can span several tokens.
        let mut text = tokenizer.decode_stream(true);
        for _ in 0..MAX_ANSWER {
            if token == end {
                break;
            }
            write!(out, "{}", text.step(token).map_err(Error::from_boxed)?.unwrap_or_default())?;
            out.flush()?;
            token = decoder.read(&[token])?;
        }
        writeln!(out, "\n")?;
        unread = format!("{}\n", smollm2::END_OF_TURN);
    }
    Ok(())
}

/// A model, and the keys and values of the tokens that it has read.
struct Decoder {
    session: Session,
    options: RunOptions,
    /// By the names of the model's inputs.
    cache: Vec<(String, Tensor)>,
    length: usize,
}

impl Decoder {
    fn open(path: &Path) -> Result<Self> {
        let session = Session::open(path)?;
        let nothing =
            Tensor::from_slice::<f32>([1, smollm2::KV_HEADS, 0, smollm2::HEAD_SIZE], &[])?;
        let cache: Vec<_> = (session.inputs().iter())
            .filter(|input| input.name().starts_with("past_key_values"))
            .map(|input| (input.name().to_owned(), nothing.clone()))
            .collect();
        let presents = cache.iter().map(|(past, _)| present(past));
        let options = presents.fold(RunOptions::new(), RunOptions::keep_on_device);
        Ok(Self { session, options, cache, length: 0 })
    }

    /// Reads more tokens, and gives the likeliest next one.
    fn read(&mut self, tokens: &[u32]) -> Result<u32> {
        let total = self.length + tokens.len();
        let row = |values: Vec<i64>| Tensor::from_vec([1, values.len()], values);
        let fresh = [
            ("input_ids", row(tokens.iter().copied().map(i64::from).collect())?),
            ("attention_mask", row(vec![1; total])?),
            ("position_ids", row((self.length as i64..total as i64).collect())?),
        ];
        let pasts = self.cache.iter().map(|(name, past)| (name.as_str(), past.clone()));
        let outputs = self.session.run_with(pasts.chain(fresh), &self.options)?;

        for (name, past) in &mut self.cache {
            *past = outputs.tensor(&present(name))?.clone();
        }
        self.length = total;
        let logits = outputs.tensor("logits")?.as_slice::<f32>()?;
        let last = &logits[logits.len() - logits.len() / tokens.len()..];
        let best = (0..).zip(last).max_by(|a, b| a.1.total_cmp(b.1));
        Ok(best.context("the model has no vocabulary")?.0)
    }
}

/// The name of the output that continues an input of the cache.
fn present(past: &str) -> String {
    past.replace("past_key_values", "present")
}
