//! Chooses the next token of each sequence, on the GPU.

mod kernel;
#[cfg(test)]
mod tests;

use opweave::{DataType, Device, Result, RunOptions, Session, Tensor};

use crate::settings::Sampling;
use crate::single_node::SingleNode;

pub struct Sampler {
    session: Session,
}

/// What decides the next token of one sequence, apart from its logits.
#[derive(Clone, Copy)]
pub enum Draw {
    /// The seed of its noise.
    Random(u64),
    /// Its prompt goes on with this token.
    Given(u32),
}

/// Both are on the device.
pub struct Choice {
    /// With the type and shape of the previous ones. Where no logit is a number, the token is -1.
    pub tokens: Tensor,
    /// For a repetition penalty, which tokens each sequence had before these.
    pub seen: Option<Tensor>,
}

impl Sampler {
    pub fn new(device: &Device) -> Result<Self> {
        let node = SingleNode {
            domain: "opweave.generate",
            operator: "Sample",
            opset: 1,
            inputs: &["logits", "previous", "draws", "seen", "settings"],
            outputs: &["tokens", "now_seen"],
        };
        let builder = Session::builder().device(device.clone()).kernel(kernel::sample::KERNEL);
        Ok(Self { session: node.session(builder)? })
    }

    /// Gives the GPU the work of choosing what follows the `previous` tokens, and does not wait.
    ///
    /// `seen` need not have the previous tokens yet. Without it there is no repetition penalty.
    pub fn choose(
        &self,
        logits: Tensor,
        previous: Tensor,
        draws: &[Draw],
        seen: Option<Tensor>,
        sampling: Sampling,
    ) -> Result<Choice> {
        let Sampling { temperature, top_k, top_p, repetition_penalty } = sampling;
        let words = draws.iter().flat_map(|draw| draw.words()).collect();
        let outputs = if seen.is_some() { &["tokens", "now_seen"][..] } else { &["tokens"] };
        let options = RunOptions::new().outputs(outputs.iter().copied());
        let options = outputs.iter().copied().fold(options, RunOptions::keep_on_device);
        let settings = [temperature, top_k as f32, top_p, repetition_penalty];
        let inputs = [
            ("logits", logits),
            ("previous", previous),
            ("draws", Tensor::from_vec([draws.len(), 3], words)?),
            ("seen", seen.map_or_else(|| Tensor::from_bytes(DataType::Bool, [0], []), Ok)?),
            ("settings", Tensor::from_slice([4], &settings)?),
        ];
        let outputs = self.session.run_with(inputs, &options)?;
        let seen = outputs.get("now_seen").and_then(|seen| seen.as_tensor()).cloned();
        Ok(Choice { tokens: outputs.tensor("tokens")?.clone(), seen })
    }
}

impl Draw {
    /// As the shaders read it: the seed, and a given token plus one.
    fn words(self) -> [u32; 3] {
        match self {
            Self::Random(seed) => [seed as u32, (seed >> 32) as u32, 0],
            Self::Given(token) => [0, 0, token.saturating_add(1)],
        }
    }
}

/// For each of `sequences`, which tokens of the vocabulary it has.
pub fn seen_in<'a>(
    sequences: impl ExactSizeIterator<Item = &'a [u32]>,
    vocabulary: usize,
) -> Result<Tensor> {
    let rows = sequences.len();
    let mut seen = vec![false; rows * vocabulary];
    for (row, tokens) in sequences.enumerate() {
        let known = tokens.iter().map(|&token| token as usize).filter(|&token| token < vocabulary);
        known.for_each(|token| seen[row * vocabulary + token] = true);
    }
    Tensor::from_vec([rows, vocabulary], seen)
}
