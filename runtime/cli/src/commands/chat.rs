//! `opweave chat`

use std::io::{self, BufRead, IsTerminal};

use anyhow::{Context, Result};
use opweave::ErrorKind;
use opweave_generate::Chat;

use crate::files::text;
use crate::generation::{Answer, Arguments, Interrupt};
use crate::{Options, terminal};

const CLEAR: &str = "/clear";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    generation: Arguments,
    /// The instructions that the conversation starts with [default: the model's]
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    let generator = args.generation.open(options)?;
    let mut start = Chat::new();
    args.system.iter().for_each(|text| start.push("system", text));
    // What would fail any message is told before the first is typed.
    let mut trial = start.clone();
    trial.push("user", "Hello");
    drop(generator.stream(&trial, &args.generation.settings().max_tokens(0))?);

    let is_typed = io::stdin().is_terminal();
    if is_typed {
        terminal::aside(format_args!(
            "Ctrl-C ends an answer, {CLEAR} starts over, and Ctrl-D leaves.\n"
        ));
    }
    let (mut chat, interrupt) = (start.clone(), Interrupt::install()?);
    while let Some(message) = next_message(is_typed)? {
        if message == CLEAR {
            chat = start.clone();
            continue;
        }
        chat.push("user", &message);
        interrupt.during(args.generation.settings(), |settings| {
            match generator.stream(&chat, settings) {
                Ok(stream) => chat.push("assistant", &Answer::print(stream, options.json)?.text),
                Err(error) if is_typed && error.kind() == ErrorKind::InvalidInput => {
                    chat.pop();
                    terminal::error(&error.into());
                    terminal::notice(format_args!("that message is left out; {CLEAR} starts over"));
                }
                Err(error) => return Err(error.into()),
            }
            anyhow::Ok(())
        })?;
    }
    Ok(())
}

/// The next line that is not blank.
fn next_message(is_typed: bool) -> Result<Option<String>> {
    loop {
        if is_typed {
            terminal::aside("\n> ");
        }
        let mut line = Vec::new();
        if io::stdin().lock().read_until(b'\n', &mut line).context("cannot read a message")? == 0 {
            terminal::aside(if is_typed { "\n" } else { "" });
            return Ok(None);
        }
        let line = text::decode(&line).ok().context("a message is not text in UTF-8")?;
        if !line.trim().is_empty() {
            return Ok(Some(line.trim().into()));
        }
    }
}
