//! A model that reads tokens into a cache, and gives the logits of the next.

mod cache;
mod checks;
mod embedder;
mod inputs;
mod interface;
mod states;

use opweave::kernel::error;
use opweave::{Model, Outputs, Result, RunOptions, Session, SessionBuilder, Tensor};

pub use self::cache::{Cache, Memory};
pub use self::checks::Checks;
use self::embedder::Embedder;
pub use self::inputs::Window;
pub use self::interface::{Interface, Padding};
use crate::single_node::SingleNode;
use crate::source::{Config, Files};

pub struct Decoder {
    pub session: Session,
    pub interface: Interface,
    embedder: Option<Embedder>,
    /// Cuts the end off a cache.
    slicer: Session,
}

/// What the model makes of one more token of each sequence. All of it is on the device.
pub struct Decoded {
    pub logits: Tensor,
    pub cache: Cache,
}

impl Decoder {
    pub fn new(files: &Files, config: &Config, builder: SessionBuilder) -> Result<Self> {
        let model = Model::open(&files.model)?;
        let embedder = files.embedder.as_ref().map(Model::open).transpose()?;
        let interface = Interface::of(&model, embedder.as_ref(), config)
            .map_err(|error| error.within(files.model.display()))?;
        let session = builder.build(model)?;
        let helper = Session::builder().device(session.device().clone());
        let embedder = embedder.filter(|_| !interface.embedded.is_empty());
        let embedder = embedder.map(|model| Embedder::new(model, helper.clone())).transpose()?;
        let slice = SingleNode {
            domain: "",
            operator: "Slice",
            opset: 13,
            inputs: &["whole", "starts", "ends", "axes"],
            outputs: &["part"],
        };
        Ok(Self { session, interface, embedder, slicer: slice.session(helper)? })
    }

    /// That of so many sequences which have no token yet.
    pub fn empty_cache(&self, rows: usize) -> Result<Cache> {
        let states = self.interface.states.iter();
        let states = states.map(|state| state.initial(self.session.device(), rows));
        Ok(Cache { states: states.collect::<Result<_>>()?, length: 0 })
    }

    /// `options` for [`read`](Self::read), which needs no logits, or else for [`decode`](Self::decode).
    pub fn options(&self, options: RunOptions, with_logits: bool) -> RunOptions {
        let states = self.interface.states.iter().map(|state| &state.output);
        let names = states.chain(with_logits.then_some(&self.interface.logits));
        names.clone().fold(options.outputs(names), RunOptions::keep_on_device)
    }

    /// The cache with the tokens of `window`. The GPU skips the layer that makes the logits.
    pub fn read(&self, cache: &Cache, window: &Window, options: &RunOptions) -> Result<Cache> {
        Ok(self.run(cache, window, options, &mut Checks::Awaited)?.1)
    }

    /// Reads one token of each sequence.
    pub fn decode(
        &self,
        cache: &Cache,
        window: &Window,
        options: &RunOptions,
        checks: &mut Checks,
    ) -> Result<Decoded> {
        let (outputs, cache) = self.run(cache, window, options, checks)?;
        Ok(Decoded { logits: outputs.tensor(&self.interface.logits)?.clone(), cache })
    }

    /// The longest cache that can be had of `memory` for the start of `tokens`.
    pub fn recall(&self, memory: Memory, tokens: &[u32]) -> Result<Option<Cache>> {
        let shared = memory.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        let cannot_go_on = shared < tokens.len() && !self.interface.reads_after_past;
        let is_short = |limit| memory.cache.length.max(tokens.len()) < limit;
        let has_other_angles =
            self.interface.short_context.is_some_and(|limit| !is_short(limit) && shared <= limit);
        if shared == 0 || cannot_go_on || has_other_angles {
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

    /// The first `length` tokens of a cache that [only grows](Interface::only_grows).
    pub fn shorten(&self, cache: &Cache, length: usize) -> Result<Cache> {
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

    fn run(
        &self,
        cache: &Cache,
        window: &Window,
        options: &RunOptions,
        checks: &mut Checks,
    ) -> Result<(Outputs, Cache)> {
        let Interface { inputs, states, embedded, .. } = &self.interface;
        let mut feed = match &self.embedder {
            Some(embedder) => embedder.embed(&window.tokens, embedded, checks)?,
            None => Vec::new(),
        };
        for input in inputs {
            feed.push((&input.name, input.value(window, cache.length)?));
        }
        feed.extend(states.iter().map(|state| &*state.input).zip(cache.states.iter().cloned()));

        let outputs = checks.run(&self.session, feed, options)?;
        let states = states.iter().map(|state| outputs.tensor(&state.output).cloned());
        let (states, length) = (states.collect::<Result<_>>()?, cache.length + window.width());
        Ok((outputs, Cache { states, length }))
    }
}
