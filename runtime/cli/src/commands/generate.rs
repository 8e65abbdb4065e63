//! `opweave generate`

use std::io::{self, Read};

use anyhow::{Context, Result};
use opweave_generate::{Chat, Prompt};

use crate::Options;
use crate::files::text;
use crate::generation::{Answer, Arguments, Interrupt};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    generation: Arguments,
    /// The text to continue, or - for standard input
    prompt: String,
    /// Answer the prompt as a user's message, through the model's chat template
    #[arg(long)]
    chat: bool,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    let text = match &*args.prompt {
        "-" => standard_input().context("cannot read the prompt from standard input")?,
        text => text.to_owned(),
    };
    let prompt = if args.chat {
        let mut chat = Chat::new();
        chat.push("user", &text);
        Prompt::Chat(chat)
    } else {
        Prompt::Text(text)
    };
    let (generator, interrupt) = (args.generation.open(options)?, Interrupt::install()?);
    interrupt.during(args.generation.settings(), |settings| {
        Answer::print(generator.stream(prompt, settings)?, options.json)
    })?;
    Ok(interrupt.pass_on()?)
}

fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(text::decode(&bytes)?.replace("\r\n", "\n"))
}
