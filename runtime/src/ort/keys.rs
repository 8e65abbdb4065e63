//! What each config entry of a session does.
//!
//! Any other key of ONNX Runtime only tunes threads, memory, logs or a choice of kernels.

use std::str::FromStr;

use opweave_kernels::{Result, bail, ensure, error};

use self::Effect::{DataFolder, Limit, Refused, Save, Session, Warned};
use crate::graph::Limits;
use crate::session::SessionBuilder;
use crate::source::SaveOptions;

pub(super) const SAVE_FORMAT: &str = "session.save_model_format";
pub(super) const DISABLED_OPTIMIZERS: &str = "optimization.disable_specified_optimizers";

/// The values that ask for nothing.
pub(super) const OFF: &[&str] = &["", "0", "0.0"];
const ALL_EXPERTS: Effect = Refused(OFF, "every chosen expert is computed");
const ONLY_ONNX: Effect = Refused(&["", "ONNX"], "models are read and written only as ONNX");

const KEYS: &[(&str, Effect)] = &[
    ("opweave.compile_ahead", Session(|it, text| Ok(it.compile_ahead(flag(text)?)))),
    ("opweave.extra_outputs", Session(|it, text| Ok(names(text).fold(it, SessionBuilder::output)))),
    ("opweave.float16_products", Session(|it, text| Ok(it.float16_products(flag(text)?)))),
    (
        "opweave.float32_nodes",
        Session(|it, text| Ok(names(text).fold(it, SessionBuilder::keep_in_float32))),
    ),
    ("opweave.limits.gpu_bytes", Limit(|it, text| Ok(it.gpu_bytes(count(text)?)))),
    ("opweave.limits.host_elements", Limit(|it, text| Ok(it.host_elements(count(text)?)))),
    ("opweave.limits.nesting", Limit(|it, text| Ok(it.nesting(count(text)?)))),
    ("opweave.limits.nodes", Limit(|it, text| Ok(it.nodes(count(text)?)))),
    ("opweave.limits.rank", Limit(|it, text| Ok(it.rank(count(text)?)))),
    ("opweave.limits.tensor_bytes", Limit(|it, text| Ok(it.tensor_bytes(count(text)?)))),
    ("session.model_external_initializers_file_folder_path", DataFolder),
    (
        "session.optimized_model_external_initializers_file_name",
        Save(|it, name| Ok(if name.is_empty() { it } else { it.data_file(name) })),
    ),
    (
        "session.optimized_model_external_initializers_min_size_in_bytes",
        Save(|it, text| Ok(it.min_external_bytes(count(text)?))),
    ),
    // Programs set this for a CPU's speed. It concerns only numbers below 1.2e-38.
    ("session.set_denormal_as_zero", Warned("the GPU decides what becomes of subnormal numbers")),
    ("ep.context_enable", Refused(OFF, "it writes no compiled models")),
    (
        "ep.webgpuexecutionprovider.kvCacheQuantizationBits",
        Refused(OFF, "a cache keeps the model's type"),
    ),
    (
        "ep.webgpuexecutionprovider.multiRotaryCacheConcatOffset",
        Refused(OFF, "a rotary cache is read as one table"),
    ),
    ("optimization.enable_cast_chain_elimination", Refused(OFF, "a Cast that may round is kept")),
    (
        "optimization.enable_gelu_approximation",
        Refused(OFF, "GELU is computed as the model states it"),
    ),
    ("session.gqa_value_layout", Refused(&["", "BNSH"], "a cache of values has the layout BNSH")),
    ("session.load_model_format", ONLY_ONNX),
    ("session.moe.offload.min_expert_weight", ALL_EXPERTS),
    ("session.moe.offload.skip_tail_cold_only", ALL_EXPERTS),
    ("session.moe.offload.tail_substitution_threshold", ALL_EXPERTS),
    (SAVE_FORMAT, ONLY_ONNX),
];

/// What an entry does with its value.
pub(super) enum Effect {
    Session(fn(SessionBuilder, &str) -> Result<SessionBuilder>),
    Limit(fn(Limits, &str) -> Result<Limits>),
    Save(fn(SaveOptions, &str) -> Result<SaveOptions>),
    DataFolder,
    /// Nothing, for this reason, which the user should hear.
    Warned(&'static str),
    /// It would change results. These values are harmless, and others fail for this reason.
    Refused(&'static [&'static str], &'static str),
}

/// The effect of an entry, if it has one. The `role` is what a message calls it.
pub(super) fn effect(role: &str, key: &str, value: &str) -> Result<Option<&'static Effect>> {
    let Some((_, effect)) = KEYS.iter().find(|(known, _)| *known == key) else {
        if is_ours(key) {
            let ours = KEYS.iter().map(|(known, _)| *known).filter(|known| is_ours(known));
            let nearest = ours.min_by_key(|known| strsim::damerau_levenshtein(known, key));
            let nearest = nearest.unwrap_or_default();
            bail!(InvalidInput, "unknown {role} {key:?}; did you mean {nearest:?}?");
        }
        return Ok(None);
    };
    if let Refused(harmless, reason) = effect {
        ensure!(
            harmless.contains(&value),
            Unsupported,
            "opweave cannot honour the {role} {key:?} = {value:?}: {reason}"
        );
    }
    Ok(Some(effect))
}

pub(super) fn is_ours(key: &str) -> bool {
    key.trim_start().to_ascii_lowercase().starts_with("opweave")
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}

fn flag(text: &str) -> Result<bool> {
    ensure!(matches!(text, "0" | "1"), InvalidInput, r#"expected "0" or "1", got {text:?}"#);
    Ok(text == "1")
}

pub(super) fn count<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| error!(InvalidInput, "expected a count, got {text:?}"))
}
