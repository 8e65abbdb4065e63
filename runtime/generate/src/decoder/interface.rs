//! Finds out what each input and output of a model is for.

use std::collections::HashMap;

use opweave::kernel::{bail, ensure};
use opweave::{DataType, Dim, Model, Result, ValueInfo};

use super::inputs::{Input, Role};
use super::states::{State, subject};
use crate::source::Config;

pub struct Interface {
    pub(super) inputs: Vec<Input>,
    pub(super) states: Vec<State>,
    /// The inputs that the embedder makes.
    pub(super) embedded: Vec<String>,
    pub(super) logits: String,
    pub token_type: DataType,
    pub vocabulary: Option<usize>,
    /// How many sequences a run must have, if the model fixes that.
    pub rows: Option<usize>,
    /// Whether a run may have only one token of each.
    pub reads_singly: bool,
    /// Whether a run with a past may have several. A merged model's branch was traced for one.
    pub reads_after_past: bool,
    pub padding: Padding,
    /// A run on a longer text turns all keys by other angles (LongRoPE), so no cache can cross it.
    pub short_context: Option<usize>,
}

/// How sequences of different lengths can share a cache, once their prompts have been read with
/// padding on the right.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    /// New tokens overwrite it. GroupQueryAttention puts them by the sum of the mask.
    Overwritten,
    /// New tokens follow it. The mask hides it, and the positions skip it.
    Masked,
    /// It would change the result. Each sequence must have a token of its own in every place.
    Harmful,
}

impl Interface {
    pub fn of(model: &Model, embedder: Option<&Model>, config: &Config) -> Result<Self> {
        let is_logits = |output: &&ValueInfo| config.usual_name(output.name()) == "logits";
        let Some(logits) = model.outputs().iter().find(is_logits) else {
            let outputs = some_names(model.outputs());
            bail!(
                Unsupported,
                "it is no text generator: it has no output \"logits\", only {outputs}"
            )
        };
        let others = model.outputs().iter().filter(|output| !is_logits(output));
        let by_subject: HashMap<_, _> = others.map(|it| (subject(it.name()), it.name())).collect();

        let (mut inputs, mut states, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for input in model.inputs() {
            match (Input::of(input, config), by_subject.get(&subject(input.name()))) {
                (Some(known), _) => inputs.push(known),
                (None, Some(output)) => states.push(State::new(input, output, config)?),
                (None, None) => unknown.push(input.clone()),
            }
        }
        let (takes, makes) = embedder.map(|it| (it.inputs(), it.outputs())).unwrap_or_default();
        let is_made = |input: &mut ValueInfo| makes.iter().any(|it| it.name() == input.name());
        let embedded = unknown.extract_if(.., is_made).map(|it| it.name().into()).collect();
        let mut known = model.inputs().iter().chain(takes).filter_map(|it| Input::of(it, config));
        let Some(tokens) = known.find(|input| input.role == Role::Tokens) else {
            let inputs = some_names(model.inputs());
            bail!(
                Unsupported,
                "it is no text generator: it has no input \"input_ids\", only {inputs}"
            )
        };
        ensure!(
            unknown.is_empty(),
            Unsupported,
            "it is no text generator on its own: it also needs {}",
            some_names(&unknown)
        );
        ensure!(
            !states.is_empty(),
            Unsupported,
            "it is no text generator, or one without a cache: it has no inputs such as \
             \"past_key_values.0.key\". Optimum exports those for the task text-generation-with-past"
        );

        let fixed =
            |dim: Option<&Dim>| if let Some(&Dim::Fixed(size)) = dim { Some(size) } else { None };
        let has = |role| inputs.iter().any(|input| input.role == role);
        let only_grows = states.iter().all(|state| state.time_axis().is_some());
        let is_grouped = model.has_operator("com.microsoft", "GroupQueryAttention");
        let short_context = config.short_context.filter(|_| only_grows);
        let padding = match only_grows && has(Role::Mask) && short_context.is_none() {
            true if is_grouped && model.has_operator("ai.onnx", "ReduceSum") => {
                Padding::Overwritten
            }
            // A window that counts places would count the padding.
            true if !is_grouped && has(Role::Positions) && !config.slides => Padding::Masked,
            _ => Padding::Harmful,
        };
        Ok(Self {
            logits: logits.name().into(),
            token_type: tokens.dtype,
            vocabulary: fixed(logits.shape().and_then(<[_]>::last)).or(config.vocabulary),
            rows: fixed(tokens.dims.first()),
            reads_singly: fixed(tokens.dims.get(1)) == Some(1),
            reads_after_past: !has(Role::HasPast),
            padding,
            short_context,
            embedded,
            inputs,
            states,
        })
    }

    /// Whether every state has an item for each token, so that a cache can be cut short.
    pub fn only_grows(&self) -> bool {
        self.states.iter().all(|state| state.time_axis().is_some())
    }
}

fn some_names(values: &[ValueInfo]) -> String {
    const SHOWN: usize = 4;
    let names: Vec<_> = values.iter().take(SHOWN).map(|it| format!("{:?}", it.name())).collect();
    match values.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        rest => format!("{} and {rest} more", names.join(", ")),
    }
}
