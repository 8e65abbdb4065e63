//! The options for images.

use clap::ValueEnum;

#[derive(clap::Args)]
#[group(id = "images")]
pub struct Options {
    /// The range that the model's pixels have [default: as preprocessor_config.json says]
    #[arg(long, value_name = "RANGE", allow_hyphen_values = true, help_heading = "Images")]
    pub scaling: Option<Range>,
    /// Subtract this from each channel, after --scaling or from 0..1
    #[arg(long, value_name = "R,G,B", value_delimiter = ',', help_heading = "Images")]
    pub mean: Vec<f32>,
    /// Divide each channel by this, after --mean
    #[arg(long, value_name = "R,G,B", value_delimiter = ',', help_heading = "Images")]
    pub std: Vec<f32>,
    /// Put blue first, as OpenCV does. --mean and --std are then in that order too
    #[arg(long, help_heading = "Images")]
    pub bgr: bool,
    /// How an image gets the model's proportions [default: as preprocessor_config.json says, or
    /// else stretch]
    #[arg(long, help_heading = "Images")]
    pub fit: Option<Fit>,
    /// The size of an image for a model that takes any, such as 640 or 640x480
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size, help_heading = "Images")]
    pub image_size: Option<[u32; 2]>,
    /// Where the channels are, if the model's shape does not tell
    #[arg(long, help_heading = "Images")]
    pub layout: Option<Order>,
}

impl Options {
    pub fn has_scaling(&self) -> bool {
        self.scaling.is_some() || !self.mean.is_empty() || !self.std.is_empty()
    }

    pub fn has_geometry(&self) -> bool {
        self.fit.is_some() || self.image_size.is_some()
    }

    /// Whether they say all that `preprocessor_config.json` would.
    pub fn are_complete(&self) -> bool {
        self.has_scaling() && self.has_geometry()
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Range {
    #[value(name = "0..1")]
    Unit,
    #[value(name = "-1..1")]
    Signed,
    #[value(name = "0..255")]
    Bytes,
    Imagenet,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Fit {
    Stretch,
    Crop,
    Pad,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Order {
    Nchw,
    Nhwc,
}

fn size(text: &str) -> Result<[u32; 2], &'static str> {
    let (width, height) = text.split_once('x').unwrap_or((text, text));
    match (width.parse(), height.parse()) {
        (Ok(width @ 1..), Ok(height @ 1..)) => Ok([width, height]),
        _ => Err("expected a size such as 640 or 640x480"),
    }
}
