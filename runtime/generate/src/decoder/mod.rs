//! A model that reads tokens into a cache, and gives the logits of the next.

mod cache;
mod inputs;
mod interface;
mod states;

use opweave::kernel::error;
use opweave::{Model, Outputs, Result, RunOptions, Session, SessionBuilder, Tensor, Verdict};

pub use self::cache::{Cache, Memory};
pub use self::inputs::Window;
pub use self::interface::{Interface, Padding};
use crate::single_node::SingleNode;
use crate::source::Config;

pub struct Decoder {
    pub session: Session,
    pub interface: Interface,
    /// Cuts the end off a cache.
    slicer: Session,
}

/// What the model makes of one more token of each sequence. All of it is on the device.
pub struct Decoded {
    pub logits: Tensor,
    pub cache: Cache,
}

impl Decoder {
    pub fn new(model: Model, config: &Config, builder: SessionBuilder) -> Result<Self> {
        let interface = Interface::of(&model, config)?;
        let session = builder.build(model)?;
        let slice = SingleNode {
            domain: "",
            operator: "Slice",
            opset: 13,
            inputs: &["whole", "starts", "ends", "axes"],
            outputs: &["part"],
        };
        let slicer = slice.session(Session::builder().device(session.device().clone()))?;
        Ok(Self { session, interface, slicer })
    }

    /// That of so many sequences which have no token yet.
    pub fn empty_cache(&self, rows: usize) -> Result<Cache> {
        let states = self.interface.states.iter();
        let states = states.map(|state| state.initial(self.session.device(), rows));
        Ok(Cache { states: states.collect::<Result<_>>()?, length: 0 })
    }

    /// `options` for [`read`](Self::read), which needs no logits, or else for the other two.
    pub fn options(&self, options: RunOptions, with_logits: bool) -> RunOptions {
        let states = self.interface.states.iter().map(|state| &state.output);
        let names = states.chain(with_logits.then_some(&self.interface.logits));
        names.clone().fold(options.outputs(names), RunOptions::keep_on_device)
    }

    /// The cache with the tokens of `window`. The GPU skips the layer that makes the logits.
    pub fn read(&self, cache: &Cache, window: &Window, options: &RunOptions) -> Result<Cache> {
        let outputs = self.session.run_with(self.inputs(cache, window)?, options)?;
        self.cache_in(&outputs, cache.length + window.width())
    }

    /// Reads one token of each sequence.
    pub fn decode(&self, cache: &Cache, window: &Window, options: &RunOptions) -> Result<Decoded> {
        self.decoded(&self.session.run_with(self.inputs(cache, window)?, options)?, cache)
    }

    /// The same without waiting for the GPU. The result counts only if the verdict holds.
    pub fn decode_ahead(
        &self,
        cache: &Cache,
        window: &Window,
        options: &RunOptions,
    ) -> Result<(Decoded, Verdict)> {
        let (outputs, verdict) = self.session.run_ahead(self.inputs(cache, window)?, options)?;
        Ok((self.decoded(&outputs, cache)?, verdict))
    }

    /// The longest cache that can be had of `memory` for the start of `tokens`.
    pub fn recall(&self, memory: Memory, tokens: &[u32]) -> Result<Option<Cache>> {
        let shared = memory.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        if shared == 0 || (shared < tokens.len() && !self.interface.reads_after_past) {
            return Ok(None);
        }
        if shared == memory.cache.length {
            return Ok(Some(memory.cache));
        }
        if self.interface.only_grows() {
            return self.shorten(&memory.cache, shared).map(Some);
        }
        Ok(memory.checkpoint.filter(|checkpoint| (1..=shared).contains(&checkpoint.length)))
    }

    fn shorten(&self, cache: &Cache, length: usize) -> Result<Cache> {
        let options = RunOptions::new().keep_on_device("part");
        let number = |number: usize| Tensor::from_slice([1], &[number as i64]);
        let mut states = Vec::new();
        for (state, whole) in self.interface.states.iter().zip(&cache.states) {
            let is_whole = |&axis: &usize| whole.shape().get(axis) == Some(&cache.length);
            let axis = state.time_axis().filter(is_whole).ok_or_else(|| {
                let (name, length) = (&state.output, cache.length);
                error!(InvalidModel, "after {length} tokens, the model's {name:?} is {whole:?}")
            })?;
            let bounds =
                [("starts", number(0)?), ("ends", number(length)?), ("axes", number(axis)?)];
            let inputs = bounds.into_iter().chain([("whole", whole.clone())]);
            states.push(self.slicer.run_with(inputs, &options)?.tensor("part")?.clone());
        }
        Ok(Cache { states, length })
    }

    fn inputs(&self, cache: &Cache, window: &Window) -> Result<Vec<(&str, Tensor)>> {
        let states = self.interface.states.iter().zip(&cache.states);
        let states = states.map(|(state, tensor)| Ok((&*state.input, tensor.clone())));
        let others = self.interface.inputs.iter();
        let others = others.map(|input| Ok((&*input.name, input.value(window, cache.length)?)));
        states.chain(others).collect()
    }

    fn decoded(&self, outputs: &Outputs, before: &Cache) -> Result<Decoded> {
        let logits = outputs.tensor(&self.interface.logits)?.clone();
        Ok(Decoded { logits, cache: self.cache_in(outputs, before.length + 1)? })
    }

    fn cache_in(&self, outputs: &Outputs, length: usize) -> Result<Cache> {
        let states = self.interface.states.iter();
        let states = states.map(|state| outputs.tensor(&state.output).cloned());
        Ok(Cache { states: states.collect::<Result<_>>()?, length })
    }
}
