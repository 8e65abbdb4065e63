//! From an image file to the pixels that a model takes.

mod geometry;
mod layout;
mod options;
mod scaling;

use anyhow::{Context, Result};
use image::{DynamicImage, ImageFormat};
use opweave::{Tensor, ValueInfo};

use self::geometry::{Geometry, Pixels};
use self::layout::Layout;
pub use self::options::Options;
use self::scaling::Scaling;
use super::declared::tensor_type;
use super::reading::Reading;
use crate::files::photo::Photo;
use crate::files::preprocessor::Preprocessor;

const WHITE: u16 = u16::MAX;

/// Also tells the height and the width that the model gets.
pub fn read(
    bytes: &[u8],
    format: ImageFormat,
    input: &ValueInfo,
    config: Option<&Preprocessor>,
    options: &Options,
) -> Result<(Reading, [usize; 2])> {
    let (dtype, dims) = tensor_type(input)?;
    let layout = Layout::of(dims, options.layout)
        .with_context(|| format!("the model takes {}", input.value_type()))?;
    let Photo { image, was_turned } = Photo::decode(bytes, format)?;
    let scaling = Scaling::choose(dtype, layout.channels, config, options)?;
    let geometry = Geometry::choose([image.width(), image.height()], &layout, config, options)?;

    let origin = format!("an image of {}x{}", image.width(), image.height());
    let mut steps = Vec::from_iter(was_turned.then(|| "turned upright".to_owned()));
    let has_colour = image.color().has_color();
    let pixels = match layout.channels {
        4 => image.into_rgba16(),
        _ => opaque(image, &mut steps),
    };
    let pixels = geometry.apply(pixels, &mut steps)?;
    if layout.channels == 1 && has_colour {
        steps.push("made grey".into());
    }
    steps.push(scaling.to_string());

    let size = [pixels.height(), pixels.width()].map(|size| size as usize);
    let mut values = arrange(&pixels, &layout, &scaling);
    if !dtype.is_float() {
        values.iter_mut().for_each(|value| *value = value.round());
    }
    let tensor = Tensor::from_vec(layout.shape(size), values)?;
    let tensor = super::convert::cast_harmlessly(&tensor, dtype)?;
    Ok((Reading::converted(tensor, origin, steps), size))
}

/// Lays the image on white, since the colour behind a transparent pixel is arbitrary.
fn opaque(image: DynamicImage, steps: &mut Vec<String>) -> Pixels {
    let mut pixels = image.into_rgba16();
    let mut was_transparent = false;
    for [colours @ .., alpha] in pixels.as_chunks_mut::<4>().0 {
        if *alpha != WHITE {
            was_transparent = true;
            let darkness =
                |value: u16| u32::from(WHITE - value) * u32::from(*alpha) / u32::from(WHITE);
            *colours = colours.map(|value| WHITE - darkness(value) as u16);
            *alpha = WHITE;
        }
    }
    steps.extend(was_transparent.then(|| "laid on white".to_owned()));
    pixels
}

fn arrange(pixels: &Pixels, layout: &Layout, scaling: &Scaling) -> Vec<f32> {
    let (pixels, _) = pixels.as_chunks::<4>();
    let value = |pixel: &[u16; 4], channel: usize| {
        let [red, green, blue, alpha] =
            pixel.map(|value| f32::from(value) / f32::from(WHITE / 255));
        let level = match layout.channels {
            // ITU-R BT.601, as in Pillow and OpenCV, written so that a grey keeps its level.
            1 => green + 0.299 * (red - green) + 0.114 * (blue - green),
            _ if scaling.is_bgr => [blue, green, red, alpha][channel],
            _ => [red, green, blue, alpha][channel],
        };
        scaling.apply(level, channel)
    };
    let channels = 0..layout.channels;
    match layout.has_channels_last() {
        true => {
            pixels.iter().flat_map(|it| channels.clone().map(move |at| value(it, at))).collect()
        }
        false => channels.flat_map(|at| pixels.iter().map(move |it| value(it, at))).collect(),
    }
}
