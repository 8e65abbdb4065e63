//! Where the tokens of sequences of different lengths lie in one cache.
//!
//! All but the last token of each prompt is *read*, in chunks and without logits. Then each *step*
//! takes one token of every sequence. Where padding would do harm, only as much is read as the
//! shortest prompt allows, and the steps take the rest of the longer ones.

use std::iter;
use std::ops::Range;

use opweave::{DataType, Result, Tensor};

use crate::decoder::{Interface, Padding, Window};
use crate::sampler::Draw;

pub struct Batch {
    /// None is empty.
    pub prompts: Vec<Vec<u32>>,
    /// What the steps have added to each, also after its text has ended.
    added: Vec<Vec<u32>>,
    /// The length of the cache before the first step.
    pub read: usize,
    padding: Padding,
    token_type: DataType,
    seeds: Vec<u64>,
}

impl Batch {
    pub fn new(prompts: Vec<Vec<u32>>, interface: &Interface, seed: Option<u64>) -> Self {
        let (padding, lengths) = (interface.padding, prompts.iter().map(|it| it.len() - 1));
        let read = if padding == Padding::Harmful { lengths.min() } else { lengths.max() };
        let mut random = seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        let seeds = prompts.iter().map(|_| random.u64(..)).collect();
        let (added, token_type) = (vec![Vec::new(); prompts.len()], interface.token_type);
        Self { added, read: read.unwrap_or(0), prompts, padding, token_type, seeds }
    }

    pub fn rows(&self) -> usize {
        self.prompts.len()
    }

    /// The tokens of a sequence, as far as they are known.
    pub fn sequence(&self, row: usize) -> impl Iterator<Item = u32> {
        self.prompts[row].iter().chain(&self.added[row]).copied()
    }

    /// Notes what `step` has chosen.
    pub fn record(&mut self, step: usize, tokens: &[u32]) {
        for (row, &token) in tokens.iter().enumerate() {
            if self.generated(row, step).is_some() {
                self.added[row].push(token);
            }
        }
    }

    /// These places of the sequences. Padding repeats a first token, and only padding sees it.
    pub fn chunk(&self, places: Range<usize>) -> Result<Window> {
        let padded = |row: usize| self.sequence(row).chain(iter::repeat(self.prompts[row][0]));
        let tokens =
            (0..self.rows()).flat_map(|row| padded(row).skip(places.start).take(places.len()));
        let (positions, holes) = (vec![places.start; self.rows()], vec![0..0; self.rows()]);
        Ok(Window { tokens: self.tensor(tokens, places.len())?, positions, holes })
    }

    /// What the first step takes.
    pub fn first_tokens(&self) -> Result<Tensor> {
        self.tensor((0..self.rows()).map(|row| self.prompts[row][self.start(row)]), 1)
    }

    pub fn window(&self, step: usize, tokens: Tensor) -> Window {
        let starts = (0..self.rows()).map(|row| self.start(row));
        let hole = |start: usize| match self.padding {
            Padding::Overwritten => start + step + 1..self.read + step + 1,
            Padding::Masked | Padding::Harmful => start..self.read,
        };
        let positions = starts.clone().map(|start| start + step).collect();
        Window { tokens, positions, holes: starts.map(hole).collect() }
    }

    /// How many tokens a sequence has generated before `step`. `None` if its prompt goes on.
    pub fn generated(&self, row: usize, step: usize) -> Option<usize> {
        (self.start(row) + step + 1).checked_sub(self.prompts[row].len())
    }

    pub fn draws(&self, step: usize) -> Vec<Draw> {
        let draw = |row: usize| match self.generated(row, step) {
            Some(count) => {
                let seed = self.seeds[row].wrapping_add(count as u64);
                Draw::Random(fastrand::Rng::with_seed(seed).u64(..))
            }
            None => Draw::Given(self.prompts[row][self.start(row) + step + 1]),
        };
        (0..self.rows()).map(draw).collect()
    }

    /// The position of the token that the first step takes.
    fn start(&self, row: usize) -> usize {
        self.read.min(self.prompts[row].len() - 1)
    }

    fn tensor(&self, tokens: impl Iterator<Item = u32>, width: usize) -> Result<Tensor> {
        Tensor::from_vec([self.rows(), width], tokens.map(i64::from).collect())?
            .cast(self.token_type)
    }
}
