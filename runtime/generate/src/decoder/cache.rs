//! What a model keeps of the tokens that it has read.

use opweave::Tensor;

/// The model's states after some tokens. Tensors never change, so a clone stays valid.
#[derive(Clone)]
pub struct Cache {
    pub(super) states: Vec<Tensor>,
    /// How many tokens each sequence has in it, padding included.
    pub length: usize,
}

/// What one text leaves to the next.
pub struct Memory {
    /// Those in the cache.
    pub tokens: Vec<u32>,
    pub cache: Cache,
    /// If the cache cannot be cut short, what it was before the last token of the prompt.
    pub checkpoint: Option<Cache>,
}
