//! How tokens are chosen, and when a text ends.

use std::fmt;
use std::sync::Arc;

use opweave::kernel::ensure;
use opweave::{Result, RunOptions};

/// How tokens are chosen, and when a text ends.
///
/// What is not set comes from the model's `generation_config.json` or `genai_config.json`.
/// If those do not ask for sampling either, the likeliest token is taken.
#[derive(Clone, Default)]
#[must_use]
pub struct Settings {
    pub(crate) max_tokens: Option<usize>,
    pub(crate) temperature: Option<f32>,
    pub(crate) top_k: Option<usize>,
    pub(crate) top_p: Option<f32>,
    pub(crate) repetition_penalty: Option<f32>,
    pub(crate) seed: Option<u64>,
    pub(crate) stop_tokens: Option<Vec<u32>>,
    cancels: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

/// The settings of the sampler, complete and checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sampling {
    /// At 0, the likeliest token is taken.
    pub temperature: f32,
    /// At 0, there is no limit.
    pub top_k: usize,
    pub top_p: f32,
    pub repetition_penalty: f32,
}

impl Settings {
    /// The model's own settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends a text after so many tokens. By default only a stop token or a full context does.
    pub fn max_tokens(self, count: usize) -> Self {
        Self { max_tokens: Some(count), ..self }
    }

    /// Divides the logits by `temperature`. At 0, the likeliest token is taken.
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Samples among the `count` likeliest tokens, and any that tie with the last. 0 is no limit.
    pub fn top_k(self, count: usize) -> Self {
        Self { top_k: Some(count), ..self }
    }

    /// Of what [`top_k`](Self::top_k) leaves, samples among the fewest likeliest tokens that have
    /// this share of the probability, and any that tie with the last.
    pub fn top_p(self, share: f32) -> Self {
        Self { top_p: Some(share), ..self }
    }

    /// Divides the positive logits of the tokens that the prompt or the text has by `penalty`, and
    /// multiplies their negative ones by it.
    pub fn repetition_penalty(self, penalty: f32) -> Self {
        Self { repetition_penalty: Some(penalty), ..self }
    }

    /// Makes sampling repeatable on one device. Each sequence of a batch still has its own series.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Ends a text at these tokens, in place of the model's.
    pub fn stop_tokens(self, tokens: impl IntoIterator<Item = u32>) -> Self {
        Self { stop_tokens: Some(tokens.into_iter().collect()), ..self }
    }

    /// Ends the stream with [`Cancelled`](opweave::ErrorKind::Cancelled) once `condition` holds,
    /// also within a long prompt. What has been generated stays valid.
    pub fn cancel_when(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { cancels: Some(Arc::new(condition)), ..self }
    }

    pub(crate) fn run_options(&self) -> RunOptions {
        match self.cancels.clone() {
            Some(condition) => RunOptions::new().cancel_when(move || condition()),
            None => RunOptions::new(),
        }
    }

    /// These settings, with `defaults` for those that are not set.
    pub(crate) fn sampling(&self, defaults: &Self) -> Result<Sampling> {
        let (top_k, top_p) = (self.top_k.or(defaults.top_k), self.top_p.or(defaults.top_p));
        let implied = if top_k.is_some() || top_p.is_some() { 1.0 } else { 0.0 };
        let temperature = self.temperature.or(defaults.temperature).unwrap_or(implied);
        let (top_k, top_p) = (top_k.unwrap_or(0), top_p.unwrap_or(1.0));
        let penalty = self.repetition_penalty.or(defaults.repetition_penalty).unwrap_or(1.0);
        ensure!(
            temperature >= 0.0 && temperature.is_finite(),
            InvalidInput,
            "the temperature is {temperature}, but must be a finite number from 0 up"
        );
        ensure!(
            (0.0..=1.0).contains(&top_p),
            InvalidInput,
            "top-p is {top_p}, but must be from 0 to 1"
        );
        ensure!(
            penalty > 0.0 && penalty.is_finite(),
            InvalidInput,
            "the repetition penalty is {penalty}, but must be a finite number above 0"
        );
        Ok(Sampling { temperature, top_k, top_p, repetition_penalty: penalty })
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("max_tokens", &self.max_tokens)
            .field("temperature", &self.temperature)
            .field("top_k", &self.top_k)
            .field("top_p", &self.top_p)
            .field("repetition_penalty", &self.repetition_penalty)
            .field("seed", &self.seed)
            .field("stop_tokens", &self.stop_tokens)
            .finish_non_exhaustive()
    }
}
