//! A chat with SmolLM2-135M-Instruct, whose graph `llama.py` has written.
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
use std::process::ExitCode;
use std::{env, iter};

use anyhow::Result;
use opweave::LogLevel;
use opweave_generate::{Chat, Generator, Settings};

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
    let generator = Generator::open(smollm2::fetch_model()?)?;
    let (mut chat, mut out) = (Chat::new(), io::stdout());
    for message in messages {
        chat.push("user", &message?);
        let mut answer = generator.stream(&chat, &Settings::new().max_tokens(MAX_ANSWER))?;
        for piece in &mut answer {
            write!(out, "{}", piece?.text())?;
            out.flush()?;
        }
        writeln!(out, "\n")?;
        chat.push("assistant", answer.completions()[0].text());
    }
    Ok(())
}
