//! The inputs that are made anew for each run.

use std::ops::Range;

use opweave::{DataType, Dim, Result, Tensor, ValueInfo};

use crate::source::Config;

/// The tokens of one run, and where they lie in their sequences.
pub struct Window {
    /// As many for each sequence, in the type that the model takes.
    pub tokens: Tensor,
    /// The position of each sequence's first.
    pub positions: Vec<usize>,
    /// For each sequence, the places of the cache that hold padding.
    pub holes: Vec<Range<usize>>,
}

impl Window {
    pub(super) fn width(&self) -> usize {
        self.tokens.shape()[1]
    }
}

pub struct Input {
    pub name: String,
    pub role: Role,
    pub dtype: DataType,
    pub dims: Vec<Dim>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Tokens,
    Mask,
    Positions,
    /// The places in the cache that the tokens get.
    Places,
    TokenTypes,
    /// Picks the branch of a merged model.
    HasPast,
    PastLength,
    TotalLength,
    LogitsToKeep,
}

impl Input {
    /// `None` unless its name tells what it is.
    pub fn of(input: &ValueInfo, config: &Config) -> Option<Self> {
        let role = match config.usual_name(input.name()) {
            "input_ids" => Role::Tokens,
            "attention_mask" => Role::Mask,
            "position_ids" => Role::Positions,
            "cache_position" => Role::Places,
            "token_type_ids" => Role::TokenTypes,
            "use_cache_branch" => Role::HasPast,
            "past_sequence_length" | "past_seq_len" => Role::PastLength,
            "total_sequence_length" | "total_seq_len" => Role::TotalLength,
            "num_logits_to_keep" | "logits_to_keep" => Role::LogitsToKeep,
            _ => return None,
        };
        let dims = input.shape().unwrap_or_default().to_vec();
        Some(Self { name: input.name().into(), role, dtype: input.dtype()?, dims })
    }

    /// For a run on `window`, after `past` tokens.
    pub fn value(&self, window: &Window, past: usize) -> Result<Tensor> {
        let (rows, width) = (window.positions.len(), window.width());
        let total = past + width;
        let from = |first: usize| first as i64..(first + width) as i64;
        let single = |value: usize| (vec![1; self.dims.len()], vec![value as i64]);
        let (shape, values) = match self.role {
            Role::Tokens => return Ok(window.tokens.clone()),
            Role::Mask => {
                let mut mask = vec![1; rows * total];
                for (row, hole) in mask.chunks_mut(total).zip(&window.holes) {
                    row[hole.clone()].fill(0);
                }
                (vec![rows, total], mask)
            }
            Role::Positions => {
                let positions: Vec<_> = window.positions.iter().copied().flat_map(from).collect();
                match self.dims[..] {
                    // A model that also reads images has a position along each of their axes.
                    [Dim::Fixed(axes), _, _] => (vec![axes, rows, width], positions.repeat(axes)),
                    _ => (vec![rows, width], positions),
                }
            }
            Role::Places => (vec![width], from(past).collect()),
            Role::TokenTypes => (vec![rows, width], vec![0; rows * width]),
            Role::HasPast => single(past.min(1)),
            Role::PastLength => single(past),
            Role::TotalLength => single(total),
            Role::LogitsToKeep => single(1),
        };
        Tensor::from_vec(shape, values)?.cast(self.dtype)
    }
}
