//! Ranks sentences by how close they are in meaning to a query, with all-MiniLM-L6-v2.
//!
//! ```text
//! cargo run --example semantic_search
//! cargo run --example semantic_search -- "a query" "a sentence" "another sentence"
//! ```
//!
//! The first run downloads the model (90 MB) and its tokenizer from Hugging Face.

mod hub;

use std::env;
use std::process::ExitCode;

use anyhow::{Error, Result};
use opweave::{LogLevel, Session, Tensor};
use tokenizers::{Encoding, PaddingParams, Tokenizer};

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";

const QUERY: &str = "How do I make my program run faster?";
const SENTENCES: [&str; 8] = [
    "The cat slept on the warm windowsill all afternoon.",
    "She trained for months to run her first marathon.",
    "Profile the code first, then optimize the slowest loops.",
    "Knead the dough for ten minutes and leave it to rise.",
    "Tonight's concert opens with a string quartet.",
    "Caching results can speed up software a great deal.",
    "The central bank left interest rates unchanged.",
    "Heavy rain is expected along the coast tomorrow.",
];

fn main() -> ExitCode {
    opweave::log_to_stderr(LogLevel::Warning);
    match search(&env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn search(arguments: &[String]) -> Result<()> {
    let (query, sentences) = match arguments {
        [] => (QUERY, SENTENCES.to_vec()),
        [query] => (query.as_str(), SENTENCES.to_vec()),
        [query, sentences @ ..] => (query.as_str(), sentences.iter().map(String::as_str).collect()),
    };

    let embedder = Embedder::fetch()?;
    let target = embedder.embed(&[query])?.concat();
    let embeddings = embedder.embed(&sentences)?;
    let similarities = embeddings.iter().map(|embedding| cosine(embedding, &target));
    let mut ranking: Vec<(f32, &str)> = similarities.zip(sentences).collect();
    ranking.sort_by(|a, b| b.0.total_cmp(&a.0));

    println!("{query}\n");
    for (similarity, sentence) in ranking {
        println!("{similarity:7.3}  {sentence}");
    }
    Ok(())
}

/// Turns sentences into vectors that point the same way when they mean the same.
struct Embedder {
    tokenizer: Tokenizer,
    session: Session,
}

impl Embedder {
    fn fetch() -> Result<Self> {
        let mut tokenizer = Tokenizer::from_file(hub::fetch(REPOSITORY, "tokenizer.json")?)
            .map_err(Error::from_boxed)?;
        // To the longest sentence of a batch, where the file says to a fixed length.
        tokenizer.with_padding(Some(PaddingParams::default()));
        let session = Session::open(hub::fetch(REPOSITORY, "onnx/model.onnx")?)?;
        Ok(Self { tokenizer, session })
    }

    /// Embeds the sentences as one batch.
    fn embed(&self, sentences: &[&str]) -> Result<Vec<Vec<f32>>> {
        let encodings =
            self.tokenizer.encode_batch(sentences.to_vec(), true).map_err(Error::from_boxed)?;
        let tokens = encodings.first().map_or(0, Encoding::len);
        let tensor = |field: fn(&Encoding) -> &[u32]| {
            let values = encodings.iter().flat_map(field).map(|&value| i64::from(value));
            Tensor::from_vec([sentences.len(), tokens], values.collect())
        };

        let outputs = self.session.run([
            ("input_ids", tensor(Encoding::get_ids)?),
            ("attention_mask", tensor(Encoding::get_attention_mask)?),
            ("token_type_ids", tensor(Encoding::get_type_ids)?),
        ])?;

        let states = outputs.tensor("last_hidden_state")?.as_slice::<f32>()?;
        let sentences = states.chunks(states.len() / sentences.len()).zip(&encodings);
        Ok(sentences
            .map(|(states, encoding)| pool(states, encoding.get_attention_mask()))
            .collect())
    }
}

/// The mean of a sentence's token vectors, without those of its padding.
fn pool(states: &[f32], mask: &[u32]) -> Vec<f32> {
    let width = states.len() / mask.len();
    let count = mask.iter().sum::<u32>() as f32;
    let mut mean = vec![0.0; width];
    for (token, _) in states.chunks(width).zip(mask).filter(|&(_, &kept)| kept == 1) {
        for (mean, value) in mean.iter_mut().zip(token) {
            *mean += value / count;
        }
    }
    mean
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pooling_leaves_out_the_padding() {
        assert_eq!(pool(&[1.0, 2.0, 3.0, 6.0, 100.0, 100.0], &[1, 1, 0]), [2.0, 4.0]);
    }

    #[test]
    fn similarity_ignores_length() {
        assert_eq!(cosine(&[3.0, 4.0], &[6.0, 8.0]), 1.0);
        assert_eq!(cosine(&[3.0, 4.0], &[-4.0, 3.0]), 0.0);
    }
}
