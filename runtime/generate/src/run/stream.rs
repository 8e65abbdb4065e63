//! Turns steps into pieces of text, and tells when each sequence has ended.

use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::time::Instant;

use opweave::Result;
use opweave::kernel::ensure;

use super::batch::Batch;
use super::completion::{Completion, Finish, Piece, Timing};
use super::engine::Engine;
use super::steps::Steps;
use crate::prompt::Prompt;
use crate::settings::Settings;
use crate::text::Spelling;

/// The tokens of a generation, as they come. Dropping it ends the generation, and so does an error.
#[must_use = "nothing is generated until the stream is read"]
pub struct Stream {
    engine: Arc<Engine>,
    /// Until it has ended.
    steps: Option<Steps>,
    max_tokens: usize,
    stop_tokens: Vec<u32>,
    completions: Vec<Completion>,
    spellings: Vec<Spelling>,
    unread: VecDeque<Piece>,
    timing: Timing,
    first_token: Option<Instant>,
}

impl Stream {
    pub(crate) fn new(
        engine: Arc<Engine>,
        prompts: Vec<Prompt>,
        settings: &Settings,
    ) -> Result<Self> {
        let (count, interface) = (prompts.len(), &engine.decoder.interface);
        let rows = interface.rows.unwrap_or(count);
        ensure!(rows == count, InvalidInput, "the model takes batches of {rows}, not of {count}");
        let sampling = settings.sampling(&engine.config.defaults)?;
        let (mut encoded, mut spellings) = (Vec::new(), Vec::new());
        for prompt in prompts {
            let is_continued = matches!(prompt, Prompt::Text(_) | Prompt::Tokens(_));
            let tokens = engine.encode(prompt)?;
            engine.check(&tokens)?;
            spellings.push(Spelling::after(if is_continued { &tokens } else { &[] }));
            encoded.push(tokens);
        }

        let max_tokens = settings.max_tokens.unwrap_or(usize::MAX);
        let prompt_tokens = encoded.iter().map(Vec::len).sum();
        let batch = Batch::new(encoded, interface, settings.seed);
        let steps = (count > 0 && max_tokens > 0)
            .then(|| Steps::new(engine.clone(), batch, sampling, settings.run_options()))
            .transpose()?;
        let cached_tokens = steps.as_ref().map_or(0, |steps| steps.recalled);
        let finish = (max_tokens == 0).then_some(Finish::MaxTokens);
        Ok(Self {
            stop_tokens: settings.stop_tokens.as_ref().unwrap_or(&engine.stop_tokens).clone(),
            completions: vec![Completion { finish, ..Completion::default() }; count],
            timing: Timing { prompt_tokens, cached_tokens, ..Timing::default() },
            unread: VecDeque::new(),
            first_token: None,
            engine,
            steps,
            max_tokens,
            spellings,
        })
    }

    /// What has been generated so far for each prompt.
    pub fn completions(&self) -> &[Completion] {
        &self.completions
    }

    /// Its figures so far.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// Generates the rest, and gives the whole for each prompt.
    pub fn complete(mut self) -> Result<Vec<Completion>> {
        self.try_for_each(|piece| piece.map(drop))?;
        Ok(std::mem::take(&mut self.completions))
    }

    /// Ends the generation as dropping it would. Its completions can still be read.
    pub fn close(&mut self) {
        self.steps.take().into_iter().for_each(Steps::close);
    }

    fn step(&mut self) -> Result<()> {
        let Some(steps) = &mut self.steps else { return Ok(()) };
        let (step, began) = (steps.number(), Instant::now());
        // A step puts one more token in the cache, and the one that it chooses counts too.
        let has_room =
            self.engine.config.context.is_none_or(|it| steps.batch().read + step + 2 < it);
        let is_open = |row: &usize| self.completions[*row].finish.is_none();
        let open: Vec<_> = (0..self.completions.len()).filter(is_open).collect();
        let wants_more =
            |&row: &usize| steps.batch().generated(row, step + 1) < Some(self.max_tokens);
        let tokens = steps.next(has_room && open.iter().any(wants_more))?;

        let is_new = |row: &usize| steps.batch().generated(*row, step).is_some();
        let new: Vec<_> = open.into_iter().filter(is_new).collect();
        self.time(began, new.len());
        new.into_iter().try_for_each(|row| self.accept(row, tokens[row]))?;
        for completion in self.completions.iter_mut().filter(|_| !has_room) {
            completion.finish.get_or_insert(Finish::Context);
        }
        Ok(())
    }

    fn accept(&mut self, sequence: usize, token: u32) -> Result<()> {
        let completion = &mut self.completions[sequence];
        if self.stop_tokens.contains(&token) {
            completion.finish = Some(Finish::Stop(token));
            return Ok(());
        }
        completion.tokens.push(token);
        completion.finish =
            (completion.tokens.len() == self.max_tokens).then_some(Finish::MaxTokens);
        let text = match &self.engine.tokenizer {
            Some(tokenizer) => self.spellings[sequence].step(tokenizer, token)?,
            None => String::new(),
        };
        completion.text += &text;
        self.unread.push_back(Piece { sequence, token, text });
        Ok(())
    }

    fn time(&mut self, began: Instant, tokens: usize) {
        match self.first_token {
            Some(first) => {
                self.timing.later_tokens += tokens;
                self.timing.later_time = first.elapsed();
            }
            None => {
                (self.timing.prompt_time, self.first_token) =
                    (began.elapsed(), Some(Instant::now()))
            }
        }
    }
}

impl Iterator for Stream {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.unread.is_empty() && self.steps.is_some() {
            let outcome = self.step();
            if outcome.is_err() || self.completions.iter().all(|it| it.finish.is_some()) {
                self.close();
            }
            if let Err(error) = outcome {
                self.unread.clear();
                return Some(Err(error));
            }
        }
        self.unread.pop_front().map(Ok)
    }
}

impl FusedIterator for Stream {}

impl Drop for Stream {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("completions", &self.completions).finish_non_exhaustive()
    }
}
