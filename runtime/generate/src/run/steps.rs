//! Keeps the GPU one step ahead of the host.
//!
//! A step's tokens stay on the device and feed the next, which is submitted before they are read.

use std::sync::Arc;

use opweave::kernel::error;
use opweave::{DataType, Download, Result, RunOptions, Tensor};

use super::batch::Batch;
use super::engine::Engine;
use crate::decoder::{Cache, Checks, Decoded, Memory};
use crate::sampler::{Choice, seen_in};
use crate::settings::Sampling;

/// A larger batch makes its chunks shorter, but no shorter than this.
const LEAST_CHUNK: usize = 64;

pub struct Steps {
    engine: Arc<Engine>,
    batch: Batch,
    sampling: Sampling,
    options: RunOptions,
    /// After the last step that the host has seen.
    state: State,
    /// The step after that. Its failure counts only once it is needed.
    ahead: Option<Result<Flight>>,
    checkpoint: Option<Cache>,
    /// How many tokens of the prompt were in the cache already.
    pub recalled: usize,
}

/// What a step starts from.
struct State {
    cache: Cache,
    tokens: Tensor,
    seen: Option<Tensor>,
}

/// A step that the GPU has been given.
struct Flight {
    after: State,
    checks: Checks,
    tokens: Download,
}

impl Steps {
    pub fn new(
        engine: Arc<Engine>,
        batch: Batch,
        sampling: Sampling,
        options: RunOptions,
    ) -> Result<Self> {
        let decoder = &engine.decoder;
        let memory = if batch.rows() == 1 { engine.memory().take() } else { None };
        let recalled = memory.map(|it| decoder.recall(it, &batch.prompts[0][..batch.read]));
        let cache = match recalled.transpose()?.flatten() {
            Some(cache) => cache,
            None => decoder.empty_cache(batch.rows())?,
        };
        let (recalled, options) = (cache.length, decoder.options(options, true));
        let state = State { cache, tokens: batch.first_tokens()?, seen: None };
        Ok(Self {
            engine,
            batch,
            sampling,
            options,
            state,
            ahead: None,
            checkpoint: None,
            recalled,
        })
    }

    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    /// The number of the step that [`next`](Self::next) gives.
    pub fn number(&self) -> usize {
        self.state.cache.length.saturating_sub(self.batch.read)
    }

    /// A token for each sequence. If `goes_on`, the step after is begun first.
    pub fn next(&mut self, goes_on: bool) -> Result<Vec<u32>> {
        let (step, short_context) = (self.number(), self.engine.decoder.interface.short_context);
        if step == 0 {
            self.read_prompts()?;
        }
        if short_context == Some(self.state.cache.length) {
            self.read_again()?;
        }
        let goes_on = goes_on && short_context != Some(self.state.cache.length + 1);
        let begun = self.ahead.take();
        let ahead = |from: &State| self.launch(from, Checks::Deferred(Vec::new()));
        let mut flight = begun.unwrap_or_else(|| ahead(&self.state))?;
        self.ahead = goes_on.then(|| ahead(&flight.after));
        if !flight.checks.hold()? {
            self.ahead = None;
            flight = self.launch(&self.state, Checks::Awaited)?;
        }
        // Letting go of the device's tokens lets two buffers take turns, and so bind groups recur.
        self.state = State { tokens: flight.tokens.wait()?, ..flight.after };

        let tokens = self.state.tokens.cast(DataType::Int64)?;
        let tokens = tokens.as_slice::<i64>()?.iter().map(|&token| u32::try_from(token).ok());
        let tokens: Vec<_> = tokens.collect::<Option<_>>().ok_or_else(|| {
            error!(
                "none of the model's logits is a number; `opweave check` finds where it overflows"
            )
        })?;
        self.batch.record(step, &tokens);
        Ok(tokens)
    }

    /// Waits for the GPU. A lone sequence leaves its cache to the next generation.
    pub fn close(mut self) {
        let mut cache = self.state.cache;
        if let Some(Ok(mut flight)) = self.ahead.take() {
            let holds = flight.checks.hold().unwrap_or(false);
            if flight.tokens.wait().is_ok() && holds {
                cache = flight.after.cache;
            }
        }
        if self.batch.rows() == 1 {
            let tokens = self.batch.sequence(0).take(cache.length).collect();
            *self.engine.memory() = Some(Memory { tokens, cache, checkpoint: self.checkpoint });
        }
    }

    fn read_prompts(&mut self) -> Result<()> {
        let (decoder, cache) = (&self.engine.decoder, &mut self.state.cache);
        let width = match &decoder.interface {
            interface if interface.reads_singly => 1,
            interface if !interface.reads_after_past => self.batch.read,
            _ => (self.engine.chunk / self.batch.rows()).max(LEAST_CHUNK.min(self.engine.chunk)),
        };
        let options = decoder.options(self.options.clone(), false);
        let outgrown = decoder.interface.short_context.filter(|&limit| limit < self.batch.read);
        let least_end = outgrown.map_or(0, |limit| limit + 1);
        while cache.length < self.batch.read {
            let end = cache.length.saturating_add(width).max(least_end);
            let places = cache.length..end.min(self.batch.read);
            *cache = decoder.read(cache, &self.batch.chunk(places)?, &options)?;
        }
        self.checkpoint = (!decoder.interface.only_grows()).then(|| cache.clone());
        Ok(())
    }

    /// Makes the cache anew, in a run that is as long as the next step's.
    fn read_again(&mut self) -> Result<()> {
        let (decoder, length) = (&self.engine.decoder, self.state.cache.length);
        let (empty, window) =
            (decoder.empty_cache(self.batch.rows())?, self.batch.chunk(0..length + 1)?);
        let cache = decoder.read(&empty, &window, &decoder.options(self.options.clone(), false))?;
        self.state.cache = decoder.shorten(&cache, length)?;
        Ok(())
    }

    fn launch(&self, from: &State, mut checks: Checks) -> Result<Flight> {
        let Engine { decoder, sampler, .. } = &*self.engine;
        // With all inputs where later steps have them, the first makes no plan of its own.
        let device = decoder.session.device();
        let step = from.cache.length - self.batch.read;
        let window = self.batch.window(step, from.tokens.to_device(device)?);
        let Decoded { logits, cache } =
            decoder.decode(&from.cache, &window, &self.options, &mut checks)?;

        let seen = match &from.seen {
            None if self.sampling.repetition_penalty != 1.0 => {
                let prompts = self.batch.prompts.iter().map(Vec::as_slice);
                Some(seen_in(prompts, *logits.shape().last().unwrap_or(&0))?.to_device(device)?)
            }
            seen => seen.clone(),
        };
        let Choice { tokens, seen } =
            sampler.choose(logits, window.tokens, &self.batch.draws(step), seen, self.sampling)?;
        Ok(Flight {
            tokens: tokens.start_download()?,
            after: State { cache, tokens, seen },
            checks,
        })
    }
}
