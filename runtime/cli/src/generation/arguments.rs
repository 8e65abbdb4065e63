//! Which model generates, and how it chooses its tokens.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;
use opweave_generate::{Generator, Progress, Settings};

use crate::{Options, load, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder with an ONNX export, a .onnx file in one, or a name on Hugging Face
    model: PathBuf,
    /// One of several exports, by the end of its name, its folder or its path [default: the first
    /// of q4, q4f16, fp16 and fp32]
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// A branch, tag or commit on Hugging Face [default: main]
    #[arg(long)]
    revision: Option<String>,
    /// End a text after N tokens [default: at a stop token, or when the context is full]
    #[arg(short = 'n', long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Divide the logits by T; 0 takes the likeliest token [default: the model's, or else 0]
    #[arg(short, long, value_name = "T")]
    temperature: Option<f32>,
    /// Sample among the K likeliest tokens
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Sample among the likeliest tokens that have this share of the probability
    #[arg(long, value_name = "P")]
    top_p: Option<f32>,
    /// Make the tokens that have occurred less likely, as with 1.1
    #[arg(long, value_name = "FACTOR")]
    repetition_penalty: Option<f32>,
    /// Make sampling repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Arguments {
    pub fn open(&self, options: &Options) -> Result<Generator> {
        let mut builder =
            Generator::builder().session(load::builder(load::device(options)?, options));
        builder = self.variant.iter().fold(builder, |builder, name| builder.variant(name));
        builder = self.revision.iter().fold(builder, |builder, name| builder.revision(name));
        let bar = terminal::spinner("loading the model");
        let report = move |Progress { file, done, total, .. }: Progress| {
            match total.filter(|&total| done < total) {
                Some(total) => {
                    terminal::show_share(&bar, "downloading", done, total);
                    bar.set_message(format!("{}, {}", terminal::one_line(file), HumanBytes(total)));
                }
                None => terminal::show_activity(&bar, "loading the model"),
            }
            Ok(())
        };
        Ok(builder.on_download(report).open(&self.model)?)
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new();
        settings = self.max_tokens.into_iter().fold(settings, Settings::max_tokens);
        settings = self.temperature.into_iter().fold(settings, Settings::temperature);
        settings = self.top_k.into_iter().fold(settings, Settings::top_k);
        settings = self.top_p.into_iter().fold(settings, Settings::top_p);
        settings = self.repetition_penalty.into_iter().fold(settings, Settings::repetition_penalty);
        self.seed.into_iter().fold(settings, Settings::seed)
    }
}
