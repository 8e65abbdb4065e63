//! What the JSON files beside a model say about it. Each of them may be missing.

use std::collections::HashMap;

use opweave::Result;
use serde_json::Value;

use super::files::Files;
use crate::settings::Settings;

/// What architectures call the length of their context.
const CONTEXT_KEYS: [&str; 5] =
    ["max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx"];

pub struct Config {
    pub context: Option<usize>,
    /// The longest text for which LongRoPE uses its short angles.
    pub short_context: Option<usize>,
    pub vocabulary: Option<usize>,
    pub key_heads: Option<usize>,
    pub head_size: Option<usize>,
    /// Whether attention sees only a window of the context.
    pub slides: bool,
    pub stop_tokens: Vec<u32>,
    pub defaults: Settings,
    /// By the model's own names for its inputs and outputs, the usual ones.
    usual_names: HashMap<String, String>,
}

impl Config {
    pub fn read(files: &Files) -> Result<Self> {
        let (whole, genai) = (files.json("config.json")?, files.json("genai_config.json")?);
        let generation = files.json("generation_config.json")?;
        let model = whole.get("text_config").unwrap_or(&whole);
        let (genai_model, decoder) = (&genai["model"], &genai["model"]["decoder"]);

        let heads = size(&model["num_attention_heads"]);
        let share = || size(&model["hidden_size"])?.checked_div(heads?);
        let ends = [&generation, genai_model, &whole, model].map(|file| &file["eos_token_id"]);
        let names = ["inputs", "outputs"].iter().filter_map(|it| decoder[it].as_object()).flatten();
        let names = names.filter_map(|(usual, own)| Some((own.as_str()?.into(), usual.clone())));
        Ok(Self {
            context: size(&genai_model["context_length"])
                .or_else(|| CONTEXT_KEYS.iter().find_map(|key| size(&model[key]))),
            short_context: short_context(model, genai_model),
            vocabulary: size(&genai_model["vocab_size"]).or(size(&model["vocab_size"])),
            key_heads: size(&decoder["num_key_value_heads"])
                .or(size(&model["num_key_value_heads"]))
                .or(heads),
            head_size: size(&decoder["head_size"]).or(size(&model["head_dim"])).or_else(share),
            slides: (model["sliding_window"].is_number() && model["use_sliding_window"] != false)
                || model["window_size"].is_number(),
            stop_tokens: ends.into_iter().flat_map(tokens).collect(),
            defaults: defaults(genai.get("search").unwrap_or(&generation)),
            usual_names: names.collect(),
        })
    }

    /// What most models call the input or output `name`.
    pub fn usual_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.usual_names.get(name).map_or(name, String::as_str)
    }
}

fn size(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}

fn short_context(model: &Value, genai_model: &Value) -> Option<usize> {
    const KEY: &str = "original_max_position_embeddings";
    let rope = model.get("rope_parameters").unwrap_or(&model["rope_scaling"]);
    if rope.get("long_factor").is_some() {
        return size(&model[KEY]).or(size(&rope[KEY]));
    }
    // onnxruntime-genai writes no such length, and knows it by the architecture.
    match genai_model["type"].as_str()? {
        "phi3" | "phimoe" => Some(4096),
        "phi3small" => Some(8192),
        _ => None,
    }
}

/// Those of a number or of a list.
fn tokens(value: &Value) -> impl Iterator<Item = u32> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(|token| token.as_u64()?.try_into().ok())
}

/// Files that do not ask for sampling often still have settings for it, such as a top-k of 1.
fn defaults(search: &Value) -> Settings {
    let number = |key: &str| search[key].as_f64().map(|number| number as f32);
    let mut defaults = Settings::new();
    defaults.repetition_penalty = number("repetition_penalty");
    if search["do_sample"] == true {
        defaults.temperature = number("temperature").or(Some(1.0));
        (defaults.top_k, defaults.top_p) = (size(&search["top_k"]), number("top_p"));
    }
    defaults
}
