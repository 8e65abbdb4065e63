//! Transformers' `preprocessor_config.json`, which says what a model's inputs were trained on.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use super::sources::Sources;
use super::text;

pub const FILE_NAME: &str = "preprocessor_config.json";

#[derive(Deserialize)]
pub struct Preprocessor {
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>,
    pub do_normalize: Option<bool>,

    pub do_resize: Option<bool>,
    pub size: Option<Size>,
    pub max_size: Option<u32>,
    #[serde(alias = "size_divisibility")]
    pub size_divisor: Option<u32>,
    /// The number of a filter in Pillow.
    pub resample: Option<u8>,
    pub crop_pct: Option<f64>,
    pub do_center_crop: Option<bool>,
    pub crop_size: Option<Size>,
    pub do_rescale: Option<bool>,
    pub rescale_factor: Option<f32>,
    pub image_mean: Option<PerChannel>,
    pub image_std: Option<PerChannel>,
    #[serde(alias = "do_flip_channels")]
    pub do_flip_channel_order: Option<bool>,

    pub sampling_rate: Option<u32>,
    /// Above 1, the bands of a spectrogram.
    pub feature_size: Option<usize>,
    pub nb_max_frames: Option<usize>,

    #[serde(flatten)]
    rest: BTreeMap<String, Json>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Size {
    /// Of a square or of the shorter side, depending on the processor.
    Number(u32),
    Pair([u32; 2]),
    Exact {
        height: u32,
        width: u32,
    },
    Shortest {
        shortest_edge: u32,
        longest_edge: Option<u32>,
    },
    Longest {
        longest_edge: u32,
    },
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum PerChannel {
    All(f32),
    Each(Vec<f32>),
}

impl PerChannel {
    pub fn to_vec(&self) -> Vec<f32> {
        match self {
            Self::All(value) => vec![*value],
            Self::Each(values) => values.clone(),
        }
    }
}

impl Preprocessor {
    /// The one beside the model, if there is one.
    pub fn find(sources: &mut Sources) -> Result<Option<Self>> {
        let Some((path, bytes)) = sources.read_beside_model(FILE_NAME)? else { return Ok(None) };
        let parse = || anyhow::Ok(serde_json::from_str(&text::decode(&bytes)?)?);
        parse().map(Some).with_context(|| path.display().to_string())
    }

    /// Whether its class is of one of these families, as `ConvNextImageProcessor` is of `ConvNext`.
    pub fn is_of(&self, families: &[&str]) -> bool {
        let class = self.image_processor_type.as_ref().or(self.feature_extractor_type.as_ref());
        class.is_some_and(|class| families.iter().any(|family| class.starts_with(family)))
    }

    /// A step for images that it turns on, and that the fields above do not describe.
    pub fn unknown_step(&self) -> Option<&str> {
        const WITHOUT_EFFECT: [&str; 3] =
            ["do_convert_rgb", "do_convert_annotations", "do_reduce_labels"];
        const STEPS: [&str; 3] = ["keep_aspect_ratio", "rescale_offset", "include_top"];
        // These pad to the largest image of a batch.
        let pads_batches = self.is_of(&["Detr", "ConditionalDetr", "DeformableDetr", "Yolos"])
            && self.rest.get("pad_size").is_none_or(Json::is_null);
        let is_step = |key: &&str| match *key {
            "do_pad" => !pads_batches,
            key => {
                (key.starts_with("do_") && !WITHOUT_EFFECT.contains(&key)) || STEPS.contains(&key)
            }
        };
        self.rest.iter().filter(|(_, value)| **value == true).map(|(key, _)| &**key).find(is_step)
    }
}
