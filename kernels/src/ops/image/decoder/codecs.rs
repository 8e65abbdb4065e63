//! From the bytes of an image file to its pixels.

use std::fmt::Display;
use std::io::Cursor;
use std::panic::{self, AssertUnwindSafe};

use hayro_jpeg2000::DecodeSettings;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::markers::{is_whole_jpeg, jpeg_2000_cost};
use crate::host::{Allowance, HostData};
use crate::record::prelude::*;
use crate::types::Error;

/// The pixels as `[height, width, 3]`. There are none if `file` does not start like an image.
pub(super) fn decode(cx: &mut Context, file: &Tensor) -> Result<Tensor> {
    let file = cx.dense_data(file)?;
    // An input must never cause a panic, and the decoders assert things of theirs.
    panic::catch_unwind(AssertUnwindSafe(|| pixels(file.bytes(), &mut cx.allowance)))
        .unwrap_or_else(|_| Err(undecodable("the file is corrupt")))
}

fn pixels(file: &[u8], allowance: &mut Allowance) -> Result<Tensor> {
    let Some(Header { decoder, further_cost }) = Header::read(file)? else {
        return Tensor::empty([0, 0, 3].into(), DataType::Uint8);
    };
    let (width, height) = decoder.dimensions();
    let shape = Shape::from([height as usize, width as usize, 3]);
    let cost = shape.elements().saturating_add(further_cost.unwrap_or(0));
    let claimed = format_args!("an image of {width} by {height} pixels");
    allowance.spend(cost).map_err(|error| error.within(claimed))?;
    further_cost.ok_or_else(|| undecodable("the file is truncated"))?;

    let pixels = DynamicImage::from_decoder(decoder).map_err(undecodable)?.into_rgb8().into_raw();
    let data = HostData::from_bytes(DataType::Uint8, shape.elements(), pixels.into())?;
    Tensor::on_host(shape, data)
}

/// A file of which no pixel has been decoded yet.
struct Header<'a> {
    decoder: Box<dyn ImageDecoder + 'a>,
    /// The numbers that decoding takes beside the result. `None` if the file is known to end early.
    further_cost: Option<usize>,
}

impl<'a> Header<'a> {
    fn read(file: &'a [u8]) -> Result<Option<Self>> {
        if let Ok(decoder) = hayro_jpeg2000::Image::new(file, &DecodeSettings::default()) {
            return Ok(Some(Self {
                decoder: Box::new(decoder),
                further_cost: jpeg_2000_cost(file),
            }));
        }
        let Some(format) = image::guess_format(file).ok().filter(ImageFormat::reading_enabled)
        else {
            return Ok(None);
        };
        let further_cost = (format != ImageFormat::Jpeg || is_whole_jpeg(file)).then_some(0);
        match ImageReader::with_format(Cursor::new(file), format).into_decoder() {
            Ok(decoder) => Ok(Some(Self { decoder: Box::new(decoder), further_cost })),
            Err(error @ (ImageError::Limits(_) | ImageError::Unsupported(_))) => {
                Err(undecodable(error))
            }
            Err(_) => Ok(None),
        }
    }
}

fn undecodable(cause: impl Display) -> Error {
    error!(InvalidInput, "cannot decode the image: {cause}")
}
