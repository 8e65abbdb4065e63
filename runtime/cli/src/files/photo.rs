//! Images, decoded to what a viewer shows.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

/// Enough for a camera of 64 megapixels. A file of a few bytes can claim any size.
const MOST_PIXELS: u64 = 1 << 26;

/// An upright image.
pub struct Photo {
    pub image: DynamicImage,
    pub was_turned: bool,
}

impl Photo {
    pub fn decode(bytes: &[u8], format: ImageFormat) -> Result<Self> {
        const DAMAGED: &str = "the image cannot be decoded";
        let reader = ImageReader::with_format(Cursor::new(bytes), format);
        let mut decoder = reader.into_decoder().context(DAMAGED)?;
        let (width, height) = decoder.dimensions();
        check_size(width, height)?;
        ensure!(format != ImageFormat::Jpeg || has_end(bytes), "the JPEG is truncated");
        let orientation = decoder.orientation().context(DAMAGED)?;
        let mut image = DynamicImage::from_decoder(decoder).context(DAMAGED)?;
        image.apply_orientation(orientation);
        Ok(Self { image, was_turned: orientation != Orientation::NoTransforms })
    }
}

/// Call this before the memory for an image is taken.
pub fn check_size(width: u32, height: u32) -> Result<()> {
    let pixels = u64::from(width) * u64::from(height);
    ensure!(pixels > 0, "an image of {width}x{height} is empty");
    ensure!(
        pixels <= MOST_PIXELS,
        "an image of {width}x{height} is too large: the limit is {MOST_PIXELS} pixels"
    );
    Ok(())
}

/// Whether a JPEG has its last marker. The decoder would paint what is missing grey.
fn has_end(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    // The segments before the first scan may hold a thumbnail, with an end of its own.
    let mut rest = jpeg.get(2..).unwrap_or_default();
    while let [0xff, marker @ 0xc0..=0xfe, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|marker| marker == END_OF_IMAGE)
}
