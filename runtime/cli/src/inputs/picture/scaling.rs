//! From a pixel's levels to the numbers that a model was trained on.

use std::fmt;

use anyhow::{Result, bail, ensure};
use opweave::DataType;

use super::options::{Options, Range};
use crate::files::preprocessor::{FILE_NAME, Preprocessor};

const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];

const ADVICE: &str = "give --scaling 0..1, -1..1, 0..255 or imagenet, or --mean and --std";

/// `(level * top / 255 - mean) / std`, where `mean` and `std` have one item or one for each channel.
pub struct Scaling {
    top: f32,
    mean: Vec<f32>,
    std: Vec<f32>,
    pub is_bgr: bool,
    description: String,
}

impl Scaling {
    /// Options come before the model's file. A wrong scaling gives plausible numbers, so there
    /// is no default for floats.
    pub fn choose(
        dtype: DataType,
        channels: usize,
        config: Option<&Preprocessor>,
        options: &Options,
    ) -> Result<Self> {
        let mut scaling = match config {
            _ if options.has_scaling() => Self::of_options(options)?,
            _ if dtype.is_integer() && dtype != DataType::Int8 => Self::of_range(Range::Bytes),
            Some(config) => Self::of_config(config)?,
            None => bail!(
                "the model does not say how its pixels are scaled, and there is no {FILE_NAME} \
                 beside it; {ADVICE}"
            ),
        };
        scaling.is_bgr |= options.bgr;
        for (name, values) in [("mean", &scaling.mean), ("std", &scaling.std)] {
            let count = values.len();
            ensure!(
                count == 1 || count == channels,
                "the {name} has {count} values, but the model's channels are {channels}"
            );
            ensure!(values.iter().all(|value| value.is_finite()), "the {name} must be finite");
        }
        ensure!(!scaling.std.contains(&0.0), "the std must not be 0");
        Ok(scaling)
    }

    /// `level` is from 0 to 255.
    pub fn apply(&self, level: f32, channel: usize) -> f32 {
        let of_channel = |values: &[f32]| values[channel % values.len()];
        (level * self.top / 255.0 - of_channel(&self.mean)) / of_channel(&self.std)
    }

    fn of_range(range: Range) -> Self {
        let (top, mean, std, description): (_, &[f32], &[f32], _) = match range {
            Range::Unit => (1.0, &[0.0], &[1.0], "scaled to 0..1"),
            Range::Signed => (2.0, &[1.0], &[1.0], "scaled to -1..1"),
            Range::Bytes => (255.0, &[0.0], &[1.0], "kept at 0..255"),
            Range::Imagenet => (1.0, &IMAGENET_MEAN, &IMAGENET_STD, "scaled as for ImageNet"),
        };
        Self {
            top,
            mean: mean.into(),
            std: std.into(),
            is_bgr: false,
            description: description.into(),
        }
    }

    fn of_options(Options { scaling: range, mean, std, .. }: &Options) -> Result<Self> {
        let mut scaling = Self::of_range(range.unwrap_or(Range::Unit));
        if mean.is_empty() && std.is_empty() {
            return Ok(scaling);
        }
        ensure!(
            !matches!(range, Some(Range::Signed | Range::Imagenet)),
            "--mean and --std go with --scaling 0..1 or 0..255"
        );
        ensure!(
            range.is_some() || mean.iter().chain(std).all(|&value| value <= 1.0),
            "a --mean or --std above 1 needs --scaling 0..255, or else --scaling 0..1"
        );
        for (given, values) in [(mean, &mut scaling.mean), (std, &mut scaling.std)] {
            if !given.is_empty() {
                values.clone_from(given);
            }
        }
        scaling.description += &format!(", less {:?} and over {:?}", scaling.mean, scaling.std);
        Ok(scaling)
    }

    /// Files leave out what is the default of their class.
    fn of_config(config: &Preprocessor) -> Result<Self> {
        if let Some(step @ ("rescale_offset" | "include_top")) = config.unknown_step() {
            bail!("{FILE_NAME} asks for {step:?}, which the command lacks; {ADVICE}");
        }
        let is_mobile_vit = config.is_of(&["MobileViT"]);
        let (mean, std) = match (&config.image_mean, &config.image_std) {
            _ if !config.do_normalize.unwrap_or(!is_mobile_vit) => (vec![0.0], vec![1.0]),
            (Some(mean), Some(std)) => (mean.to_vec(), std.to_vec()),
            _ => bail!("{FILE_NAME} lacks image_mean or image_std; {ADVICE}"),
        };
        let top = match config.do_rescale {
            Some(false) => 255.0,
            _ => config.rescale_factor.map_or(1.0, |factor| 255.0 * factor),
        };
        let is_bgr = config.do_flip_channel_order.unwrap_or(is_mobile_vit);
        Ok(Self { top, mean, std, is_bgr, description: format!("scaled as {FILE_NAME} says") })
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.description, if self.is_bgr { ", with blue first" } else { "" })
    }
}
