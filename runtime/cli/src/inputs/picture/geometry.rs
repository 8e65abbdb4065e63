//! Resizes an image, and cuts or pads it around its centre.

use anyhow::{Result, bail, ensure};
use image::imageops::{self, FilterType};
use image::{ImageBuffer, Rgba};

use super::layout::Layout;
use super::options::{Fit, Options};
use crate::files::photo::check_size;
use crate::files::preprocessor::{FILE_NAME, Preprocessor, Size};

pub type Pixels = ImageBuffer<Rgba<u16>, Vec<u16>>;

/// The processors for which a plain number is the shorter side, and not that of a square.
const BY_SHORTER_SIDE: [&str; 13] = [
    "Bit",
    "ChineseCLIP",
    "CLIP",
    "ConditionalDetr",
    "ConvNext",
    "DeformableDetr",
    "Detr",
    "Levit",
    "MobileNet",
    "MobileViT",
    "PoolFormer",
    "ViTHybrid",
    "Yolos",
];
/// The level around a padded image, as in YOLO's training.
const LETTERBOX: u8 = 114;

/// Sizes are a width and a height.
pub struct Geometry {
    resized: [u32; 2],
    filter: FilterType,
    /// The size that is cut from the resized image, or that it is padded to.
    frame: [u32; 2],
    padding: u8,
}

impl Geometry {
    /// Options come before the model's file, and that before the model's shape.
    pub fn choose(
        own: [u32; 2],
        layout: &Layout,
        config: Option<&Preprocessor>,
        options: &Options,
    ) -> Result<Self> {
        let takes =
            |size: [u32; 2]| (0..2).all(|at| layout.size[at].is_none_or(|it| it == size[at]));
        if let Some(config) = config
            && !options.has_geometry()
        {
            let geometry = Self::of_config(own, config)?;
            let [width, height] = geometry.frame;
            ensure!(
                takes(geometry.frame),
                "{FILE_NAME} gives an image of {width}x{height}, which the model does not take; \
                 give --fit to go by the model's size"
            );
            return Ok(geometry);
        }
        let frame = match (options.image_size, layout.size) {
            (Some(size), _) => size,
            (_, [Some(width), Some(height)]) => [width, height],
            (_, [Some(width), None]) => [width, scaled(own, ratio(width, own[0]))[1]],
            (_, [None, Some(height)]) => [scaled(own, ratio(height, own[1]))[0], height],
            (_, [None, None]) => match config {
                Some(config) if let Ok(geometry) = Self::of_config(own, config) => geometry.frame,
                _ => own,
            },
        };
        ensure!(takes(frame), "the model fixes the image's size; leave out --image-size");
        let [across, down] = [0, 1].map(|axis| ratio(frame[axis], own[axis]));
        let resized = match options.fit.unwrap_or(Fit::Stretch) {
            Fit::Stretch => frame,
            Fit::Crop => scaled(own, across.max(down)),
            Fit::Pad => scaled(own, across.min(down)),
        };
        Ok(Self { resized, filter: FilterType::Triangle, frame, padding: LETTERBOX })
    }

    /// What Transformers' image processors do, with their rounding.
    fn of_config(own: [u32; 2], config: &Preprocessor) -> Result<Self> {
        if let Some(step) = config.unknown_step() {
            bail!(
                "{FILE_NAME} asks for {step:?}, which the command lacks; give --fit to go without"
            );
        }
        let size = match config.size.filter(|_| config.do_resize != Some(false)) {
            Some(Size::Number(side))
                if config.is_of(&BY_SHORTER_SIDE) || config.crop_pct.is_some() =>
            {
                Some(Size::Shortest { shortest_edge: side, longest_edge: config.max_size })
            }
            size => size,
        };
        let crops = config.do_center_crop.unwrap_or(config.crop_size.is_some());
        let mut crop = config.crop_size.filter(|_| crops).map(|size| resolve(size, [1, 1]));
        let share = config.crop_pct.or(config.is_of(&["ConvNext", "Levit"]).then_some(0.875));
        let enlarged = |side: u32| (f64::from(side) / share.unwrap_or(1.0)) as u32;
        let mut resized = match size {
            None => own,
            Some(Size::Shortest { shortest_edge: side @ 384.., .. })
                if config.is_of(&["ConvNext"]) =>
            {
                [side; 2]
            }
            Some(Size::Shortest { shortest_edge: side, .. }) if share.is_some() => {
                crop.get_or_insert([side; 2]);
                resolve(Size::Shortest { shortest_edge: enlarged(side), longest_edge: None }, own)
            }
            Some(size) => resolve(size, own).map(enlarged),
        };
        let of_yolos = config.is_of(&["Yolos"]).then_some(16);
        if let Some(divisor @ 2..) = config.size_divisor.or(of_yolos) {
            // Processors that also have a size differ in how they round it.
            let is_rounded_down = size.is_none() || of_yolos.is_some();
            ensure!(
                is_rounded_down || resized.iter().all(|side| side % divisor == 0),
                "{FILE_NAME} asks for sizes that {divisor} divides; give --image-size"
            );
            resized = resized.map(|side| side - side % divisor);
        }
        let filter = match config.resample {
            Some(0) => FilterType::Nearest,
            Some(1) => FilterType::Lanczos3,
            Some(3) => FilterType::CatmullRom,
            _ => FilterType::Triangle,
        };
        Ok(Self { resized, filter, frame: crop.unwrap_or(resized), padding: 0 })
    }

    pub fn apply(&self, mut pixels: Pixels, steps: &mut Vec<String>) -> Result<Pixels> {
        let [width, height] = self.resized;
        if pixels.dimensions() != (width, height) {
            // The columns are resized first.
            check_size(width, height).and(check_size(pixels.width(), height))?;
            pixels = imageops::resize(&pixels, width, height, self.filter);
            steps.push(format!("resized to {width}x{height}"));
        }
        if self.frame == self.resized {
            return Ok(pixels);
        }
        let [left, top] = [0, 1].map(|axis| {
            -(i64::from(self.resized[axis]) - i64::from(self.frame[axis])).div_euclid(2)
        });
        let verb = if left > 0 || top > 0 { "padded" } else { "cropped" };
        let [width, height] = self.frame;
        check_size(width, height)?;
        let level = u16::from_ne_bytes([self.padding; 2]);
        let mut framed = Pixels::from_pixel(width, height, Rgba([level, level, level, u16::MAX]));
        imageops::replace(&mut framed, &pixels, left, top);
        steps.push(format!("{verb} to {width}x{height}"));
        Ok(framed)
    }
}

/// The size that an image of the size `own` is resized to.
fn resolve(size: Size, own: [u32; 2]) -> [u32; 2] {
    let (shorter, longer) = (own[0].min(own[1]), own[0].max(own[1]));
    match size {
        Size::Number(side) => [side; 2],
        Size::Pair([height, width]) | Size::Exact { height, width } => [width, height],
        Size::Shortest { shortest_edge, longest_edge } => {
            let by = |new: u32, old: u32| {
                own.map(|side| u64::from(side) * u64::from(new) / u64::from(old))
                    .map(|side| side.try_into().unwrap_or(u32::MAX))
            };
            match (by(shortest_edge, shorter), longest_edge) {
                ([width, height], Some(most)) if width.max(height) > most => {
                    scaled(own, ratio(most, longer))
                }
                (size, _) => size,
            }
        }
        Size::Longest { longest_edge } => scaled(own, ratio(longest_edge, longer)),
    }
}

fn ratio(new: u32, old: u32) -> f64 {
    f64::from(new) / f64::from(old)
}

fn scaled(size: [u32; 2], factor: f64) -> [u32; 2] {
    size.map(|side| (f64::from(side) * factor).round().max(1.0) as u32)
}
