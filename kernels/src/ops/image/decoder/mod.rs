//! ImageDecoder.

#[cfg(feature = "image-decoder")]
mod codecs;
#[cfg(feature = "image-decoder")]
mod markers;

use opweave_macros::Named;

#[cfg(feature = "image-decoder")]
use self::codecs::decode;
use crate::record::prelude::*;

/// The channels of a decoded image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum PixelFormat {
    /// Red, green and blue.
    Rgb = 0,
    /// Blue, green and red.
    Bgr = 1,
    /// Their luma.
    #[named(rename = "Grayscale")]
    Grayscale = 2,
}

#[kernel(domain = "ai.onnx", since = 20, types = [u8], note = "on the host; not in a browser")]
fn image_decoder(
    cx: &mut Context,
    encoded_stream: Tensor,
    #[attr(default = PixelFormat::Rgb)] pixel_format: PixelFormat,
) -> Result<Tensor> {
    let rgb = decode(cx, &encoded_stream)?;
    match pixel_format {
        PixelFormat::Rgb => Ok(rgb),
        PixelFormat::Bgr => rgb.stepped(2, 2, 3, -1),
        PixelFormat::Grayscale => {
            // The weights of ITU-R BT.601, in 65,536ths.
            let channel = |at| rgb.narrow(2, at, 1).map(|x| x.expr().cast(DataType::Int32));
            let luma = channel(0)? * 19_595 + channel(1)? * 38_470 + channel(2)? * 7_471;
            cx.map(((luma + 32_768) >> 16).cast(DataType::Uint8))
        }
    }
}

#[cfg(not(feature = "image-decoder"))]
fn decode(_: &mut Context, _: &Tensor) -> Result<Tensor> {
    bail!(Unsupported, "this build lacks the feature image-decoder; feed decoded pixels instead")
}
