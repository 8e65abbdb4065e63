//! From the bytes of an image file to its pixels.

use std::io::Cursor;

use hayro_jpeg2000::DecodeSettings;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader};

use crate::host::HostData;
use crate::record::prelude::*;
use crate::types::Error;

/// The pixels as `[height, width, 3]`. There are none if `file` does not start like an image.
pub(super) fn decode(cx: &mut Context, file: &Tensor) -> Result<Tensor> {
    let file = cx.dense_data(file)?;
    let Some(decoder) = open(file.bytes())? else {
        return Tensor::empty([0, 0, 3].into(), DataType::Uint8);
    };
    let (width, height) = decoder.dimensions();
    let shape = Shape::from([height as usize, width as usize, 3]);
    let claimed = format_args!("an image of {width} by {height} pixels");
    cx.allowance.spend(shape.elements()).map_err(|error| error.within(claimed))?;

    let pixels = DynamicImage::from_decoder(decoder).map_err(undecodable)?.into_rgb8().into_raw();
    let data = HostData::from_bytes(DataType::Uint8, shape.elements(), pixels.into())?;
    Tensor::on_host(shape, data)
}

/// Reads the header alone.
fn open(file: &[u8]) -> Result<Option<Box<dyn ImageDecoder + '_>>> {
    if let Ok(decoder) = hayro_jpeg2000::Image::new(file, &DecodeSettings::default()) {
        return Ok(Some(Box::new(decoder)));
    }
    let format = image::guess_format(file).ok().filter(|format| format.reading_enabled());
    match format.map(|format| ImageReader::with_format(Cursor::new(file), format).into_decoder()) {
        Some(Ok(decoder)) => Ok(Some(Box::new(decoder))),
        Some(Err(error @ (ImageError::Limits(_) | ImageError::Unsupported(_)))) => {
            Err(undecodable(error))
        }
        Some(Err(_)) | None => Ok(None),
    }
}

fn undecodable(cause: ImageError) -> Error {
    error!(InvalidInput, "cannot decode the image: {cause}")
}
